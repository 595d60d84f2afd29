package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	DefaultRate     = 20
	DefaultDuration = 30 * time.Minute
	readBatch       = 500
)

// Options shape the writes. The zero value is a modest load with default retries.
type Options struct {
	// Rate is the most writes a second.
	Rate int
	// Duration ends the writes, should nobody stop them.
	Duration time.Duration
	// Reconnect is the longest life of a connection, and so forces new handshakes. Zero keeps them open.
	Reconnect time.Duration
	// NoRetry makes one attempt at each write, and follows no redirect.
	NoRetry bool
	// Wait is the number of replicas that must confirm a write before it counts.
	Wait int
	// Mixed takes turns with SET, MULTI, EVAL, XADD and FCALL, in place of SET alone.
	Mixed bool
}

// Writer makes one write at a time, so that a pause in any shard shows.
type Writer struct {
	options Options
	client  redis.UniversalClient
	data    Data
	stop    context.CancelFunc
	done    chan struct{}

	mu           sync.Mutex
	report       Report
	acknowledged []int
	lastAnswer   time.Time
}

// Start begins to write in the background.
func Start(target Target, options Options) *Writer {
	ctx, stop := context.WithTimeout(context.Background(), cmp.Or(options.Duration, DefaultDuration))
	w := &Writer{options: options, data: NewData("load", 0, options.Mixed), stop: stop, done: make(chan struct{})}
	w.client = target.client(options, observer{dialed: w.recordConnection, attempted: w.recordAttempt})
	go w.run(ctx)
	return w
}

// Done is closed once the writes have ended.
func (w *Writer) Done() <-chan struct{} { return w.done }

// Progress is the report so far, with nothing read back.
func (w *Writer) Progress() Report {
	w.mu.Lock()
	defer w.mu.Unlock()
	report := w.report
	report.ErrorSamples = slices.Clone(report.ErrorSamples)
	return report
}

// Stop lets the write in flight finish, and starts no other.
func (w *Writer) Stop() {
	w.stop()
	<-w.done
}

// Finish stops, then reads every acknowledged write from target, for as long as ctx allows.
func (w *Writer) Finish(ctx context.Context, target Target) Report {
	w.Stop()
	report := w.Progress()
	for numbers := range slices.Chunk(w.acknowledged, readBatch) {
		report.readBack(ctx, func() ([]string, error) { return w.data.MissingKeys(ctx, target, numbers) })
	}
	if report.Writes > 0 {
		report.readBack(ctx, func() ([]string, error) { return w.data.MissingLibraries(ctx, target) })
	}
	return report
}

// readBack asks until it gets an answer, and adds what is missing.
func (r *Report) readBack(ctx context.Context, missing func() ([]string, error)) {
	if r.ReadBackError != "" {
		return
	}
	lost, err := missing()
	for err != nil && ctx.Err() == nil {
		time.Sleep(time.Second)
		if ctx.Err() == nil {
			lost, err = missing()
		}
	}
	if err != nil {
		r.ReadBackError = err.Error()
		return
	}
	r.Lost += len(lost)
	r.LostSamples = append(r.LostSamples, lost[:min(len(lost), maxSamples-len(r.LostSamples))]...)
}

func (w *Writer) run(ctx context.Context) {
	defer close(w.done)
	defer w.client.Close()
	tick := time.NewTicker(time.Second / time.Duration(cmp.Or(w.options.Rate, DefaultRate)))
	defer tick.Stop()
	prepared := false
	for n := 0; ctx.Err() == nil; n++ {
		var err error
		if !prepared {
			err = w.data.Prepare(context.Background(), w.client)
			prepared = err == nil
		}
		if prepared {
			err = w.data.Write(context.Background(), w.client, n)
		}
		w.recordWrite(n, err, err == nil && w.confirmed(n))
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endPause()
}

// confirmed repeats the write, since WAIT covers only those of its own connection.
func (w *Writer) confirmed(n int) bool {
	if w.options.Wait == 0 {
		return true
	}
	ctx := context.Background()
	primary, err := primaryFor(ctx, w.client, w.data.Key(n))
	if err != nil {
		return false
	}
	conn := primary.Conn()
	defer conn.Close()
	if w.data.Write(ctx, conn, n) != nil {
		return false
	}
	replicas, err := conn.Wait(ctx, w.options.Wait, time.Second).Result()
	return err == nil && int(replicas) >= w.options.Wait
}

func (w *Writer) recordWrite(n int, err error, confirmed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil:
		w.report.Errors++
		w.report.sample(err)
		return
	case confirmed:
		w.report.Writes++
		w.acknowledged = append(w.acknowledged, n)
	default:
		w.report.Unconfirmed++
	}
	w.endPause()
}

func (w *Writer) endPause() {
	if !w.lastAnswer.IsZero() {
		w.report.LongestPauseMs = max(w.report.LongestPauseMs, time.Since(w.lastAnswer).Milliseconds())
	}
	w.lastAnswer = time.Now()
}

func (w *Writer) recordAttempt(err error) {
	// A script's refusal has the word in the middle.
	if err != nil && strings.Contains(err.Error(), "READONLY") {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.report.ReadOnly++
		w.report.sample(err)
	}
}

func (w *Writer) recordConnection(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.report.Connections++
	} else if _, rejected := errors.AsType[*tls.CertificateVerificationError](err); rejected {
		w.report.Rejected++
		w.report.sample(err)
	}
}

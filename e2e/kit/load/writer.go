package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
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
}

// Writer writes one key at a time, so that a pause in any shard shows.
type Writer struct {
	options Options
	client  *redis.ClusterClient
	prefix  string
	stop    context.CancelFunc
	done    chan struct{}

	mu           sync.Mutex
	report       Report
	acknowledged []string
	lastAnswer   time.Time
}

// Start begins to write in the background.
func Start(target Target, options Options) *Writer {
	ctx, stop := context.WithTimeout(context.Background(), cmp.Or(options.Duration, DefaultDuration))
	w := &Writer{options: options, prefix: "load:" + rand.Text()[:8], stop: stop, done: make(chan struct{})}
	client := target.options()
	client.ConnMaxLifetime = options.Reconnect
	client.Dialer = func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := target.Connect(ctx, address)
		w.recordConnection(err)
		return conn, err
	}
	if options.NoRetry {
		client.MaxRedirects, client.DialerRetries = -1, 1
	}
	w.client = redis.NewClusterClient(client)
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
	for keys := range slices.Chunk(w.acknowledged, readBatch) {
		lost, err := missing(ctx, target, keys)
		for err != nil && ctx.Err() == nil {
			time.Sleep(time.Second)
			if ctx.Err() == nil {
				lost, err = missing(ctx, target, keys)
			}
		}
		if err != nil {
			report.ReadBackError = err.Error()
			break
		}
		report.Lost += len(lost)
		report.LostSamples = append(report.LostSamples, lost[:min(len(lost), maxSamples-len(report.LostSamples))]...)
	}
	return report
}

func (w *Writer) run(ctx context.Context) {
	defer close(w.done)
	defer w.client.Close()
	tick := time.NewTicker(time.Second / time.Duration(cmp.Or(w.options.Rate, DefaultRate)))
	defer tick.Stop()
	for n := 0; ctx.Err() == nil; n++ {
		key := fmt.Sprintf("%s:%d", w.prefix, n)
		err := w.client.Set(context.Background(), key, key, 0).Err()
		w.recordWrite(key, err, err == nil && w.confirmed(key))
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
func (w *Writer) confirmed(key string) bool {
	if w.options.Wait == 0 {
		return true
	}
	ctx := context.Background()
	primary, err := w.client.MasterForKey(ctx, key)
	if err != nil {
		return false
	}
	pipe := primary.Pipeline()
	pipe.Set(ctx, key, key, 0)
	wait := pipe.Do(ctx, "WAIT", w.options.Wait, 1000)
	if _, err := pipe.Exec(ctx); err != nil {
		return false
	}
	replicas, err := wait.Int()
	return err == nil && replicas >= w.options.Wait
}

func (w *Writer) recordWrite(key string, err error, confirmed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil:
		w.report.Errors++
		w.report.sample(err)
		return
	case confirmed:
		w.report.Writes++
		w.acknowledged = append(w.acknowledged, key)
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

// missing uses a new client, so that no stale view of the cluster outlives one attempt.
func missing(ctx context.Context, target Target, keys []string) (lost []string, err error) {
	client := target.Client()
	defer client.Close()
	pipe := client.Pipeline()
	replies := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Get(ctx, key)
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	for i, reply := range replies {
		value, err := reply.Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			return nil, err
		}
		if value != keys[i] {
			lost = append(lost, keys[i])
		}
	}
	return lost, nil
}

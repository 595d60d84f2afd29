package kit

import (
	"bufio"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Queue is a job queue from e2e/clients: a producer, which is a Program, and a worker, which prints each job that it has run.
type Queue struct {
	producer *Program
	// runs counts by key, under the producer's lock.
	runs map[string]int
}

// StartQueue runs both on this machine, and so needs the lab. What the worker complains of counts as the producer's.
func (c *Cluster) StartQueue(path, binding string) *Queue {
	c.e.Helper()
	q := &Queue{producer: c.StartProgram(path, "produce", binding), runs: map[string]int{}}
	worker := exec.CommandContext(c.e.Context(), path, "work", binding)
	// Its pool of processes ends with it.
	worker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	worker.Cancel = func() error { return syscall.Kill(-worker.Process.Pid, syscall.SIGKILL) }
	worker.Stderr = stderrOf{q.producer}
	output, ended := must(worker.StdoutPipe()), make(chan struct{})
	c.e.Must(worker.Start())
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if key, done := strings.CutPrefix(lines.Text(), "done "); done {
				q.producer.mu.Lock()
				q.runs[key]++
				q.producer.mu.Unlock()
			}
		}
		worker.Wait()
	}()
	c.e.Cleanup(func() { <-ended })
	return q
}

func (q *Queue) progress() (done, repeated int, waiting []string) {
	q.producer.mu.Lock()
	defer q.producer.mu.Unlock()
	for _, runs := range q.runs {
		repeated += runs - 1
	}
	waiting = slices.DeleteFunc(slices.Clone(q.producer.acknowledged), func(key string) bool { return q.runs[key] > 0 })
	return len(q.runs), repeated, waiting
}

// AwaitWrites waits until further jobs have been queued, and further ones run.
func (q *Queue) AwaitWrites() {
	p := q.producer
	p.c.e.Helper()
	before, _, _ := q.progress()
	p.AwaitWrites()
	p.c.e.Eventually(p.name+" runs jobs", func() error {
		if now, _, _ := q.progress(); now < before+6 {
			_, complaints := p.progress()
			return fmt.Errorf("%d jobs; %.3000s", now, complaints)
		}
		return nil
	})
}

// Stop ends the producer, and checks that every job was accepted, and is run. A job may run twice.
func (q *Queue) Stop() error {
	p := q.producer
	p.c.e.Helper()
	p.mu.Lock()
	p.stopping = true
	p.mu.Unlock()
	defer time.AfterFunc(Patience, p.kill).Stop()
	<-p.done
	lost := poll(func() error {
		_, _, waiting := q.progress()
		return Same("the list of jobs that never ran", waiting, []string{})
	})
	_, repeated, waiting := q.progress()
	summary := fmt.Sprintf("%s: %d jobs, %d errors, %d never ran, %d ran again, longest pause %d ms",
		p.name, len(p.acknowledged), len(p.errors), len(waiting), repeated, p.longestPause.Milliseconds())
	p.c.e.Step("%s", summary)
	if _, complaints := p.progress(); len(p.errors) > 0 || lost != nil {
		return errors.Join(lost, fmt.Errorf("%s\n%.3000s", summary, complaints))
	}
	return nil
}

// NoReadOnly is that of the producer and the worker.
func (q *Queue) NoReadOnly() error { return q.producer.NoReadOnly() }

// The Python libraries drop the code of the error.
var readOnlyLine = regexp.MustCompile(`.*(READONLY|read only replica).*`)

// NoReadOnly checks that the program has logged no READONLY, which it may have survived by trying again.
func (p *Program) NoReadOnly() error {
	_, complaints := p.progress()
	return Same("what "+p.name+" says of READONLY", readOnlyLine.FindString(complaints), "")
}

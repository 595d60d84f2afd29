package kit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const programPause = 200 * time.Millisecond

// Mount keeps the entries of a Secret in a folder, and replaces them all at once as kubelet does, though with no lag.
func (e *Case) Mount(secret string) (folder string) {
	e.Helper()
	base := e.TempDir()
	folder = filepath.Join(base, "current")
	e.WatchSecret(secret, func(data Data) {
		version, err := os.MkdirTemp(base, "version")
		for key, value := range data {
			err = errors.Join(err, os.WriteFile(filepath.Join(version, key), value, 0o600))
		}
		if err = errors.Join(err, os.Symlink(version, folder+".new"), os.Rename(folder+".new", folder)); err != nil {
			e.Error(err)
		}
	})
	return folder
}

// Program is a client from e2e/clients. It is given one key at a time, sets it, and answers "ok" or an error.
type Program struct {
	c    *Cluster
	name string
	kill context.CancelFunc
	done chan struct{}

	mu           sync.Mutex
	stopping     bool
	acknowledged []string
	errors       []string
	longestPause time.Duration
	stderr       strings.Builder
}

// StartProgram runs a client on this machine, and so needs the lab.
func (c *Cluster) StartProgram(path string, args ...string) *Program {
	c.e.Helper()
	limited, kill := context.WithTimeout(c.e.Context(), 30*time.Minute)
	p := &Program{c: c, name: filepath.Base(path), kill: kill, done: make(chan struct{})}
	command := exec.CommandContext(limited, path, args...)
	// A script's children end with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.Stderr = stderrOf{p}
	keys, answers := must(command.StdinPipe()), must(command.StdoutPipe())
	c.e.Must(command.Start())
	go func() {
		defer close(p.done)
		p.feed(keys, bufio.NewScanner(answers))
		keys.Close()
		command.Wait()
	}()
	c.e.Cleanup(func() { <-p.done })
	return p
}

type stderrOf struct{ p *Program }

func (s stderrOf) Write(text []byte) (int, error) {
	s.p.mu.Lock()
	defer s.p.mu.Unlock()
	return s.p.stderr.Write(text)
}

func (p *Program) feed(keys io.Writer, answers *bufio.Scanner) {
	for n, more := 0, true; more; n++ {
		key, asked, answer := fmt.Sprintf("app:%s:%d", p.name, n), time.Now(), "the program ended"
		fmt.Fprintln(keys, key)
		if more = answers.Scan(); more {
			answer = answers.Text()
		}
		p.mu.Lock()
		if answer == "ok" {
			p.acknowledged = append(p.acknowledged, key)
		} else {
			p.errors = append(p.errors, clock(time.Now())+" "+answer)
		}
		// The first answer waits for the program to start.
		if n > 0 {
			p.longestPause = max(p.longestPause, time.Since(asked))
		}
		more = more && !p.stopping
		p.mu.Unlock()
		time.Sleep(programPause)
	}
}

func (p *Program) progress() (writes int, complaints string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.acknowledged), strings.Join(p.errors, "\n") + "\n" + p.stderr.String()
}

// AwaitWrites waits for enough further writes to have reached every shard of a small cluster.
func (p *Program) AwaitWrites() {
	p.c.e.Helper()
	before, _ := p.progress()
	p.c.e.Eventually(p.name+" is writing", func() error {
		if now, complaints := p.progress(); now < before+6 {
			return fmt.Errorf("%d writes; %.3000s", now, complaints)
		}
		return nil
	})
}

// ExpectRefusal waits for the program's first answer, ends it, and checks that it wrote nothing.
// Most libraries hide the cause, so a case must also show that the same program works with good material.
func (p *Program) ExpectRefusal() {
	p.c.e.Helper()
	p.c.e.Eventually(p.name+" answers", func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		return Same("it is silent", len(p.errors)+len(p.acknowledged) == 0, false)
	})
	p.kill()
	<-p.done
	p.c.e.Equal("the number of writes by "+p.name, len(p.acknowledged), 0)
}

// Stop ends the writes, and checks that none failed and that all can be read back.
func (p *Program) Stop() error {
	p.c.e.Helper()
	p.mu.Lock()
	p.stopping = true
	p.mu.Unlock()
	defer time.AfterFunc(Patience, p.kill).Stop()
	<-p.done
	client := p.c.Target().Client()
	defer client.Close()
	lost := 0
	for _, key := range p.acknowledged {
		if client.Get(ctx, key).Val() != key {
			lost++
		}
	}
	summary := fmt.Sprintf("%s: %d writes, %d errors, %d not read back, longest pause %d ms",
		p.name, len(p.acknowledged), len(p.errors), lost, p.longestPause.Milliseconds())
	p.c.e.Step("%s", summary)
	if _, complaints := p.progress(); len(p.errors) > 0 || lost > 0 {
		return fmt.Errorf("%s\n%.3000s", summary, complaints)
	}
	return nil
}

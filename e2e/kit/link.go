package kit

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Link carries the TCP connections of pods to a server on the loopback address, and can be stalled or cut.
type Link struct {
	Port int

	mu    sync.Mutex
	cut   bool
	flows map[*flow]bool
}

// flow is one connection. Writing to it is writing to the pod.
type flow struct {
	pod, server net.Conn
	carried     atomic.Int64
	stalled     sync.RWMutex
}

func (f *flow) Write(data []byte) (int, error) {
	f.stalled.RLock()
	f.stalled.RUnlock()
	f.carried.Add(int64(len(data)))
	return f.pod.Write(data)
}

func (f *flow) close() {
	f.pod.Close()
	f.server.Close()
}

func (e *Case) link(to string) *Link {
	e.Helper()
	listener := e.listenForPods()
	l := &Link{Port: listener.Addr().(*net.TCPAddr).Port, flows: map[*flow]bool{}}
	e.Cleanup(func() { listener.Close(); l.Cut() })
	go func() {
		for {
			pod, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(pod, to)
		}
	}()
	return l
}

func (l *Link) carry(pod net.Conn, to string) {
	server, err := net.Dial("tcp", to)
	if err != nil {
		pod.Close()
		return
	}
	f := &flow{pod: pod, server: server}
	defer f.close()
	l.mu.Lock()
	if l.cut {
		l.mu.Unlock()
		return
	}
	l.flows[f] = true
	l.mu.Unlock()
	go func() {
		defer f.close()
		io.Copy(server, pod)
	}()
	io.Copy(f, server)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.flows, f)
}

// Cut closes all connections, and each new one, until the result is called.
func (l *Link) Cut() (mend func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = true
	for f := range l.flows {
		f.close()
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.cut = false
	}
}

// StallBusiest holds back what the server sends on the open connection that has carried most, until the result is called.
func (l *Link) StallBusiest() (resume func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	busiest := &flow{}
	for f := range l.flows {
		if f.carried.Load() > busiest.carried.Load() {
			busiest = f
		}
	}
	busiest.stalled.Lock()
	return busiest.stalled.Unlock
}

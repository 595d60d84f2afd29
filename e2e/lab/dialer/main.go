// Dialer lends the outside host's network and DNS to a process elsewhere on the machine.
//
// A caller connects to the Unix socket and sends a line with host:port. The answer is one message: the descriptor of
// the open TCP connection, or else the text of the error. No traffic passes through this process.
package main

import (
	"bufio"
	"log"
	"net"
	"os"
	"strings"
	"syscall"
	"time"
)

func main() {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	for {
		caller, err := listener.AcceptUnix()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			defer caller.Close()
			if err := dialFor(caller); err != nil {
				caller.Write([]byte(err.Error()))
			}
		}()
	}
}

func dialFor(caller *net.UnixConn) error {
	address, err := bufio.NewReader(caller).ReadString('\n')
	if err != nil {
		return err
	}
	conn, err := net.DialTimeout("tcp", strings.TrimSpace(address), 5*time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return err
	}
	// Only a caller that has given up makes this fail.
	return raw.Control(func(fd uintptr) { caller.WriteMsgUnix([]byte("ok"), syscall.UnixRights(int(fd)), nil) })
}

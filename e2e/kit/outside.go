package kit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const (
	// GatewayRef names the lab's Gateway, and GatewayPort is where that listens.
	GatewayRef  = `{name: edge, namespace: gateway, sectionName: tls}`
	GatewayPort = 8443
	// CloudMark is the finalizer and the annotation that the lab's provider puts on a load balancer.
	CloudMark = "lab.valkey.io/load-balancer"
)

// Domain is a name of the case's own that resolves outside and inside. So do the names under it.
func (e *Case) Domain() string { return e.Namespace + ".outside.test" }

// HiddenDomain is Domain for names that resolve only outside, until ResolveInside.
func (e *Case) HiddenDomain() string { return e.Namespace + ".hidden.test" }

// ResolveInside has the cluster's DNS answer for HiddenDomain too.
func (e *Case) ResolveInside() {
	e.Helper()
	e.Patch("Namespace", e.Namespace, `{metadata: {labels: {lab.valkey.io/resolves-inside: "true"}}}`)
}

// HoldAddresses keeps the case's new load balancers pending, until the result is called.
func (e *Case) HoldAddresses() (release func()) {
	e.Helper()
	e.Patch("Namespace", e.Namespace, `{metadata: {labels: {lab.valkey.io/addresses-pending: "true"}}}`)
	return func() {
		e.Helper()
		e.Patch("Namespace", e.Namespace, `{metadata: {labels: {lab.valkey.io/addresses-pending: null}}}`)
	}
}

// DialOutside resolves and connects on the lab's outside host, which has no route to pods or Services.
func DialOutside(ctx context.Context, address string) (net.Conn, error) {
	conn, err := borrowConnection(ctx, address)
	if err != nil {
		// Clients decide by this type whether to try again.
		return nil, &net.OpError{Op: "dial", Net: "from outside", Err: err}
	}
	return conn, nil
}

// borrowConnection is the other half of lab/dialer.
func borrowConnection(ctx context.Context, address string) (net.Conn, error) {
	dialer, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(os.Getenv("LAB_STATE"), "outside", "dialer.sock")})
	if err != nil {
		return nil, err
	}
	defer dialer.Close()
	deadline, _ := ctx.Deadline()
	dialer.SetDeadline(deadline)
	if _, err := fmt.Fprintln(dialer, address); err != nil {
		return nil, err
	}
	text, control := make([]byte, 1024), make([]byte, syscall.CmsgSpace(4))
	textLength, controlLength, _, _, err := dialer.ReadMsgUnix(text, control)
	if err != nil {
		return nil, err
	}
	if controlLength == 0 {
		return nil, errors.New(string(text[:textLength]))
	}
	message := must(syscall.ParseSocketControlMessage(control[:controlLength]))[0]
	socket := os.NewFile(uintptr(must(syscall.ParseUnixRights(&message))[0]), address)
	defer socket.Close()
	return net.FileConn(socket)
}

// ReachableFromOutside checks that the outside host can open a TCP connection.
func ReachableFromOutside(address string) error {
	conn, err := DialOutside(ctx, address)
	if err == nil {
		conn.Close()
	}
	return err
}

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"

	"github.com/redis/go-redis/v9"
)

// binding is the folder where the binding Secret is mounted.
type binding string

// entry is empty if it cannot be read, and then no connection succeeds.
func (b binding) entry(name string) string {
	content, _ := os.ReadFile(string(b) + "/" + name)
	return string(content)
}

// dial reads the roots each time. TLSConfig would keep them as they were at start.
func (b binding) dial(ctx context.Context, network, address string) (net.Conn, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(b.entry("ca.crt")))
	return (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
}

func (b binding) client() *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr:     b.entry("host") + ":" + b.entry("port"),
		Username: b.entry("username"),
		Password: b.entry("password"),
		Dialer:   b.dial,
	})
}

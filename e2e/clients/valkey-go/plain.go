package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"time"

	"github.com/valkey-io/valkey-go"
)

func connect(binding string) (valkey.Client, error) {
	// An entry that cannot be read is empty, and then no connection succeeds.
	entry := func(name string) string {
		content, _ := os.ReadFile(binding + "/" + name)
		return string(content)
	}
	return valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{entry("host") + ":" + entry("port")},
		Username:    entry("username"),
		Password:    entry("password"),
		// TLSConfig would keep the roots as they were at start.
		DialCtxFn: func(ctx context.Context, address string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
			config := &tls.Config{RootCAs: x509.NewCertPool()}
			config.RootCAs.AppendCertsFromPEM([]byte(entry("ca.crt")))
			return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address)
		},
	})
}

func set(ctx context.Context, client valkey.Client, key, value string) error {
	// A write is repeated only if it is marked, and then until its context ends.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return client.Do(ctx, client.B().Set().Key(key).Value(value).Build().ToRetryable()).Error()
}

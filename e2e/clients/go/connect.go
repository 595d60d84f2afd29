package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"

	"github.com/redis/go-redis/v9"
)

func connect(host, dir string) *redis.ClusterClient {
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{host + ":6379"},
		// TLSConfig would keep the files as they were at start.
		Dialer: func(ctx context.Context, network, address string) (net.Conn, error) {
			roots, err := os.ReadFile(dir + "/ca.crt")
			if err != nil {
				return nil, err
			}
			pair, err := tls.LoadX509KeyPair(dir+"/tls.crt", dir+"/tls.key")
			if err != nil {
				return nil, err
			}
			config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
			config.RootCAs.AppendCertsFromPEM(roots)
			return (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
		},
	})
}

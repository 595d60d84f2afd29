package main

import "github.com/redis/go-redis/v9"

func (b binding) cluster(address string) *redis.ClusterClient {
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs:               []string{address},
		CredentialsProvider: b.login,
		Dialer:              b.dial,
	})
}

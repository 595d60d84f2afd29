package kit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"

	"valkey-tls-operator/e2e/kit/load"
)

// Redis is the distribution's own server, outside Kubernetes. Pods reach it as Host through Link. Lab only.
type Redis struct {
	Host string
	Link *Link

	e                         *Case
	ca                        *Cert
	folder, address, password string
}

// StartRedis runs one until the case ends. With a CA, pods reach it under TLS only. The user mover has no more rights
// than bootstrap.replicaOf needs. Its password is in the Secret redis, and any CA in the ConfigMap redis-ca.
func (e *Case) StartRedis(ca *Cert) *Redis {
	e.Helper()
	r := &Redis{e: e, ca: ca, folder: e.TempDir(), address: e.FreeAddress(), password: rand.Text(), Host: e.nameThisProcess("redis")}
	portOf := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	moversPassword, forPods := rand.Text(), r.address
	e.Secret("redis", Data{"password": []byte(moversPassword)})
	args := []string{"--bind", "127.0.0.1", "--port", portOf(r.address), "--dir", r.folder, "--save", "", "--requirepass", r.password,
		"--repl-backlog-size", "64mb", "--repl-diskless-sync-delay", "0",
		"--user", "mover", "on", ">" + moversPassword, "+psync", "+replconf", "+ping", "+info"}
	if ca != nil {
		e.ConfigMap("redis-ca", map[string]string{"ca.crt": string(ca.PEM())})
		leaf, pair := ca.Leaf([]string{r.Host}), filepath.Join(r.folder, "tls.pem")
		e.Must(os.WriteFile(pair, append(leaf.PEM(), leaf.KeyPEM()...), 0o600))
		forPods = e.FreeAddress()
		args = append(args, "--tls-port", portOf(forPods), "--tls-cert-file", pair, "--tls-key-file", pair, "--tls-auth-clients", "no")
	}
	e.runServer(nil, "redis-server", args...)
	e.Eventually("Redis is up", func() error { return r.Do("PING").Err() })
	if version := r.Info("redis_version"); !strings.HasPrefix(version, "7.0.") && !strings.HasPrefix(version, "7.2.") {
		e.Skipf("needs Redis 7.0 or 7.2, and this distribution has %s", version)
	}
	r.Link = e.link(forPods)
	return r
}

// nameThisProcess gives a DNS name by which pods reach what listenForPods has opened.
func (e *Case) nameThisProcess(name string) (host string) {
	e.Helper()
	family := "IPv4"
	if strings.Contains(hubAddress(), ":") {
		family = "IPv6"
	}
	e.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {clusterIP: None}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}},
 addressType: %s, endpoints: [{addresses: [%q]}], ports: [{port: 1}]}`, name, family, hubAddress()))
	host = fmt.Sprintf("%s.%s.svc.%s", name, e.Namespace, ClusterDomain)
	e.Eventually("DNS knows "+host, func() error {
		addresses, err := net.DefaultResolver.LookupHost(ctx, host)
		return errors.Join(err, Same("its addresses", addresses, []string{hubAddress()}))
	})
	return host
}

// ReplicaOf is the YAML of a bootstrap.replicaOf that follows it.
func (r *Redis) ReplicaOf() string {
	tls := ""
	if r.ca != nil {
		tls = ", tls: {enabled: true, caBundle: {configMapName: redis-ca, key: ca.crt}}"
	}
	return fmt.Sprintf(`{host: %s, port: %d, username: mover, passwordSecret: {name: redis}%s}`, r.Host, r.Link.Port, tls)
}

// Target is for a client in this process, which has all rights and does not pass Link.
func (r *Redis) Target() load.Target {
	return load.Target{Mode: load.Plain, Address: r.address, Password: r.password}
}

func (r *Redis) client() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: r.address, Password: r.password, Protocol: 2, DisableIdentity: true, ReadTimeout: Patience})
}

// Do runs a command on a new connection.
func (r *Redis) Do(args ...any) *redis.Cmd {
	client := r.client()
	defer client.Close()
	return client.Do(ctx, args...)
}

// Info gives one field of INFO.
func (r *Redis) Info(field string) string {
	r.e.Helper()
	info, err := r.Do("INFO").Text()
	r.e.Must(err)
	_, rest, _ := strings.Cut(info, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// FillEveryType is that of a Cluster, with a second database and without the expiry of fields, which Redis 7.0 lacks.
func (r *Redis) FillEveryType() Contents {
	r.e.Helper()
	r.e.Must(errors.Join(fillEveryType(r.Target(), false), fillSecondDatabase(r.client())))
	return r.Contents()
}

// Contents reads every key.
func (r *Redis) Contents() Contents {
	r.e.Helper()
	contents, err := readContents(r.client())
	r.e.Must(err)
	return contents
}

// Dump is the RDB file that SAVE writes.
func (r *Redis) Dump() []byte {
	r.e.Helper()
	r.e.Must(r.Do("SAVE").Err())
	file, err := os.ReadFile(filepath.Join(r.folder, "dump.rdb"))
	r.e.Must(err)
	return file
}

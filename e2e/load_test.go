package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// Every other case believes the load client, so this one shows that it can fail.
func TestLoadClientNoticesFaults(t *testing.T) {
	e := kit.New(t)
	ca := kit.NewCA("root")
	var serviceNames []string
	for _, name := range e.Names("c") {
		if !strings.HasPrefix(name, "*") {
			serviceNames = append(serviceNames, name)
		}
	}
	withoutPods, complete := ca.Leaf(serviceNames), ca.Leaf(e.Names("c"))
	e.Secret("tls", withoutPods.Data())
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, existingSecret: tls}}`)

	e.Step("a leaf without the pods' names gives a working cluster, and a warning")
	c.AwaitServing(withoutPods)
	c.AwaitEvent("Warning/NamesMissing", "*.valkey-c."+e.Namespace+".svc."+kit.ClusterDomain)

	e.Step("the client verifies the name that it is sent to, and not only the first")
	target := c.Target()
	e.Eventually("the Service's name verifies", func() error {
		conn, err := target.Connect(e.Context(), target.Address)
		if err == nil {
			conn.Close()
		}
		return err
	})
	expectRejected(e, target, "not "+c.Host(c.Object("0-0")))

	e.Step("it verifies the chain")
	e.Secret("tls", complete.Data())
	c.AwaitServing(complete)
	target.Roots = func(context.Context) ([]byte, error) { return kit.NewCA("root").PEM(), nil }
	expectRejected(e, target, "unknown authority")

	e.Step("it counts what is lost")
	writes := c.Load()
	e.Must(c.Primary(0).Do("FLUSHALL").Err())
	writes.AwaitWrites()
	if report := writes.Finish(); report.Lost < 10 || report.Lost >= report.Writes || report.Intact() {
		e.Errorf("after a FLUSHALL midway it reports %s", report)
	}

	e.Step("it misses any one key of any kind of write, and the function library")
	node := c.Primary(0)
	stored, writes := c.FillMixed(5, 0), c.LoadMixed()
	writes.ExpectClean()
	stored.ExpectIntact()
	first := func(family string) []string {
		keys, err := node.Do("KEYS", "{"+family+":*:[0-4]}*").StringSlice()
		e.Must(errors.Join(err, kit.Same("the number of keys from five writes", len(keys), 8)))
		slices.Sort(keys)
		return keys
	}
	filled, loaded := first("fill"), first("load")
	for i := range filled {
		e.Must(node.Do("DEL", loaded[i]).Err())
		e.Equal("what the load has lost", writes.Finish().Lost, i+1)
		e.Must(node.Do(spoil(e, node, filled[i])...).Err())
		e.Equal("the stored keys that have changed", stored.Missing(), filled[:i+1])
	}
	e.Must(node.Do("FUNCTION", "FLUSH").Err())
	e.Equal("what the load has lost", writes.Finish().Lost, len(loaded)+1)
	e.Equal("the number of missing libraries", len(stored.MissingLibraries()), 1)
}

// spoil is a command that adds to a key, and keeps its type and what it holds.
func spoil(e *kit.Case, node kit.Node, key string) []any {
	e.Helper()
	kind, err := node.Do("TYPE", key).Text()
	e.Must(err)
	return map[string][]any{
		"string": {"APPEND", key, "x"},
		"hash":   {"HSET", key, "x", "x"},
		"set":    {"SADD", key, "x"},
		"zset":   {"ZADD", key, 2, "x"},
		"stream": {"XADD", key, "*", "x", "x"},
	}[kind]
}

func expectRejected(e *kit.Case, target load.Target, message string) {
	e.Helper()
	writer := load.Start(target, load.Options{})
	e.Eventually("the client gives up a write", func() error {
		if writer.Progress().Errors == 0 {
			return errors.New(writer.Progress().String())
		}
		return nil
	})
	writer.Stop()
	report := writer.Progress()
	e.Equal("the number of writes", report.Writes, 0)
	e.Equal("certificates were rejected", report.Rejected > 0, true)
	e.Contains("its errors", strings.Join(report.ErrorSamples, "\n"), message)
}

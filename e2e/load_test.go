package e2e

import (
	"context"
	"errors"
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

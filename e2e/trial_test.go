package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

func TestASettingThatLocksEveryoneOutIsUndone(t *testing.T) {
	e := kit.New(t)
	operator := e.OwnOperator()
	c := issuedCluster(e, `shards: 1, replicas: 1`)
	primary, replica := c.Primary(0), c.Replica(0)
	record, writes, protocols := c.Record(), c.Load(), replica.Config("tls-protocols")
	spared := e.Throughout("the primary takes new clients", func() error { return primary.Do("PING").Err() })
	timesSet := func() string {
		stats, err := replica.Fields("INFO", "commandstats")
		e.Must(err)
		calls, _, _ := strings.Cut(stats["cmdstat_config|set"], ",")
		return calls
	}

	e.Step("Valkey accepts the setting, and then no handshake")
	untried := timesSet()
	c.Patch(`{config: {tls-protocols: TLSv1.1}}`)
	c.AwaitCondition("Degraded=True/SettingRejected", "tls-protocols")
	c.AwaitSettled()
	e.Equal("tls-protocols", replica.Config("tls-protocols"), protocols)
	tried := timesSet()
	e.Equal("the replica has tried it", tried != untried, true)

	e.Step("the next operator does not try it again")
	operator.Stop()
	operator.Start()
	// An edit that has nothing to do with the nodes shows when it has looked.
	c.Patch(`{rollout: {maxParallelShards: 1}}`)
	c.AwaitCondition("Degraded=True/SettingRejected", "tls-protocols")
	e.Consistently(3*time.Second, "the replica is left alone", func() error { return kit.Same("CONFIG SET", timesSet(), tried) })

	e.Step("a revert")
	c.Patch(`{config: {tls-protocols: null}}`)
	c.AwaitCondition("Degraded=False")
	c.AwaitSettled()
	c.Relink()
	e.Must(errors.Join(spared(), record.NoRestart(), record.AlwaysReady()))
	writes.ExpectClean()
}

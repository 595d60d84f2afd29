package e2e

import (
	"errors"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

const olderValkey, newerValkey = "valkey/valkey:9.0.3", "valkey/valkey:9.1.0"

func TestChangesKeepTheDataOfAShardWithNoReplica(t *testing.T) {
	e := kit.New(t)
	c := issuedCluster(e, `shards: 1, image: "`+olderValkey+`"`)
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()

	e.Step("what Valkey can set live is set live, and a bad value is not set at all")
	c.Patch(`{config: {maxmemory-policy: allkeys-lru}}`)
	c.AwaitSettled()
	c.Patch(`{config: {maxmemory-policy: whimsy}}`)
	c.AwaitCondition("Degraded=True/SettingRejected", "maxmemory-policy")
	e.Equal("maxmemory-policy", c.Primary(0).Config("maxmemory-policy"), "allkeys-lru")
	c.Patch(`{config: {maxmemory-policy: allkeys-lru}}`)
	c.AwaitCondition("Degraded=False")
	c.AwaitSettled()
	e.Must(record.NoRestart())

	e.Step("a new version comes through a temporary replica")
	c.Patch(`{image: "` + newerValkey + `"}`)
	c.AwaitEvent("TemporaryReplica")
	c.AwaitSettled()
	expectVersion(e, c, "9.1.0")
	e.Equal("maxmemory-policy", c.Primary(0).Config("maxmemory-policy"), "allkeys-lru")
	e.Must(errors.Join(record.AtMostOneRestartEach(), record.AlwaysReady()))
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestBadChangeStopsAtOneReplica(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 2, replicas: 1, rollout: {maxParallelShards: 2}}`)
	c.AwaitSettled()
	keys, writes := c.Fill(200, 0), c.Load()

	for _, change := range []struct{ bad, complaint, revert string }{
		// With this pull policy, the missing image is asked of no registry.
		{`{image: "valkey/valkey:missing", containers: [{name: server, imagePullPolicy: Never}]}`, "valkey/valkey:missing", `{image: null, containers: null}`},
		{`{config: {databases: many}}`, "databases", `{config: {databases: null}}`},
	} {
		e.Step("%s", change.bad)
		record := c.Record()
		c.Patch(change.bad)
		c.AwaitCondition("Degraded=True/PodFailing", change.complaint)

		c.Patch(change.revert)
		c.AwaitSettled()
		c.AwaitCondition("Degraded=False")
		restarts := record.Restarts()
		for _, restart := range restarts {
			e.Equal("the pod that restarted", restart.Pod+" "+restart.RoleBefore, restarts[0].Pod+" replica")
		}
		e.Must(record.AlwaysReady())
	}
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestOperatorUpgradeInMidRotationRestartsNothingMore(t *testing.T) {
	e := kit.NewSlow(t)
	operator := e.OwnOperator("defaultImage=" + olderValkey)
	c := issuedCluster(e, `shards: 1, replicas: 2`)
	writes, record := c.Load(), c.Record()

	leaf := c.Renew()
	record.AwaitRestarts(1)
	c.Patch(`{rollout: {paused: true}}`)
	c.AwaitCondition("Progressing=True/Paused")

	e.Step("an operator with another default image takes over, goes on, and is rolled back")
	operator.Install("defaultImage=" + newerValkey)
	done := len(record.Restarts())
	c.Patch(`{rollout: {paused: false}}`)
	record.AwaitRestarts(done + 1)
	operator.Install()
	c.AwaitServing(leaf)

	e.Step("an upgrade at rest")
	operator.Install("defaultImage=" + newerValkey)
	c.Patch(`{rollout: {maxParallelShards: 1}}`)
	c.AwaitSettled()
	e.Consistently(2*time.Second, "each pod has restarted once", record.OrderedRoll)
	expectVersion(e, c, "9.0.3")
	e.Must(record.AlwaysReady())
	writes.ExpectClean()
}

func expectVersion(e *kit.Case, c *kit.Cluster, version string) {
	e.Helper()
	for _, node := range c.MustNodes() {
		info, err := node.Fields("INFO", "server")
		e.Must(err)
		e.Equal("the version of "+node.Name, info["valkey_version"], version)
	}
}

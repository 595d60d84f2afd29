package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

func TestScalingBothWaysUnderLoad(t *testing.T) {
	e := kit.NewSlow(t)
	c := issuedCluster(e, `shards: 1`)
	keys, writes, record := c.Fill(2000, 0), c.Load(), c.Record()
	scale := func(shards, replicas int) {
		e.Helper()
		e.Step("%d shards with %d replicas", shards, replicas)
		c.Patch(fmt.Sprintf(`{shards: %d, replicas: %d}`, shards, replicas))
		c.AwaitSettled()
		expectBalanced(e, c, shards)
		keys.ExpectIntact()
	}

	scale(3, 0)
	scale(2, 1)
	e.Step("the pod that must go next is made the primary")
	c.Failover(0)
	scale(1, 0)
	c.AwaitEvent("FailingOver", c.Object("0-1")+" can be removed")

	e.Eventually("the other shards' objects are gone", func() error {
		return errors.Join(
			kit.Same("StatefulSets", len(e.List("StatefulSet")), 1),
			kit.Same("disruption budgets", len(e.List("PodDisruptionBudget")), 1))
	})
	e.Must(errors.Join(record.AlwaysReady(), record.AtMostOneRestartEach()))
	writes.ExpectClean()
}

func TestScaleInIsRefusedThenInterruptedThenDone(t *testing.T) {
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c := issuedCluster(e, `shards: 2, config: {maxmemory: 24mb}`)
	keys, writes, record := c.Fill(400, 60_000), c.Load(), c.Record()
	donor := c.Primary(1)
	hasMovedNothing := func() error { return errors.Join(kit.Same("its slots", donor.SlotCount(), 8192), record.NoRestart()) }

	e.Step("the keys would not fit in one shard")
	c.Patch(`{shards: 1}`)
	c.AwaitCondition("Degraded=True/ScaleInRefused", "maxmemory")
	e.Consistently(2*time.Second, "nothing moves", hasMovedNothing)

	e.Step("with more memory it begins, at ten seconds a key")
	e.Must(donor.Do("CONFIG", "SET", "rdb-key-save-delay", 10_000_000).Err())
	c.Patch(`{config: {maxmemory: 100mb}}`)
	c.AwaitCondition("Progressing=True/MigratingSlots", "8192 slots are left")

	e.Step("the operator goes, the migration fails, and the next operator reports that and goes on")
	operator.Stop()
	e.Must(donor.Do("CONFIG", "SET", "rdb-key-save-delay", 0).Err())
	e.Must(donor.Do("CLUSTER", "CANCELSLOTMIGRATIONS").Err())
	e.Must(hasMovedNothing())
	operator.Start()
	c.AwaitEvent("Warning/MigrationFailed", donor.Name)
	c.AwaitSettled()
	c.AwaitCondition("Degraded=False")
	expectBalanced(e, c, 1)
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestARemovedShardRedirectsBeforeItGoes(t *testing.T) {
	e := kit.NewSlow(t)
	c := issuedCluster(e, `shards: 2`)
	leaving := c.Primary(1)

	c.Patch(`{shards: 1}`)
	c.AwaitEvent("Scaling", "shard 1 from 1 to 0 pods")
	e.Consistently(4*time.Second, "it tells a client with an old map where to go", func() error {
		return kit.Same("redirected", strings.HasPrefix(fmt.Sprint(leaving.Do("GET", "a").Err()), "MOVED"), true)
	})
	c.AwaitSettled()
}

func expectBalanced(e *kit.Case, c *kit.Cluster, shards int) {
	e.Helper()
	for _, node := range c.MustNodes() {
		if excess := node.SlotCount() - 16384/shards; node.Role == "primary" && (excess < -1 || excess > 2) {
			e.Errorf("%s has %d slots too many for one of %d shards", node.Name, excess, shards)
		}
	}
}

package e2e

import (
	"errors"
	"regexp"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

var discardAdvice = regexp.MustCompile(`valkey\.io/discard-shards=([\w.:-]*\w)`)

func TestPoolRollsAsOneAndDiscardsNoKeysUnasked(t *testing.T) {
	e := kit.New(t)
	c := issued(e, kit.ValkeyPool, `shards: 2, replicas: 1`)
	keys, writes := c.Fill(200, 0), c.Load()

	e.Step("a Ring over the binding's shards spreads its keys")
	e.Equal("the binding's shards", boundTarget(e, c).Address, c.Target().Address)
	e.Equal("the primaries in status", c.Status().Primaries(), c.PrimaryNames())
	for shard := range 2 {
		e.Equal("the Service in status", c.Status().Shards[shard].Service, c.ClientService(shard))
		e.Equal("the shard has its share", c.Primary(shard).KeyCount() > 50, true)
	}

	e.Step("one certificate and one rollout: all replicas before any primary, a shard at a time")
	c.Patch(`{tls: {rotation: {strategy: RollingRestart}}, rollout: {maxParallelShards: 1}}`)
	c.AwaitSettled()
	record, leaf := c.Record(), c.Renew()
	c.AwaitServing(leaf)
	c.Relink()
	e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	for _, restart := range record.Restarts() {
		e.Equal("the number of pods that were down when "+restart.Pod+" went", len(restart.Down), 0)
	}
	awaitValkeyNodes(e, c, leaf)
	writes.ExpectClean()
	keys.ExpectIntact()

	e.Step("a shard that has keys stays, also with a wrong token")
	kept, leaving := c.Primary(0), c.Primary(1)
	keptKeys, leavingKeys := kept.KeyCount(), leaving.KeyCount()
	record = c.Record()
	c.Annotate("valkey.io/discard-shards", "yes")
	c.Patch(`{shards: 1}`)
	refusal := c.AwaitCondition("Degraded=True/ScaleInRefused", "valkey.io/discard-shards=").Condition("Degraded").Message
	e.Consistently(2*time.Second, "no pod goes", record.NoRestart)
	e.Equal("the keys of shard 1", leaving.KeyCount(), leavingKeys)
	e.Must(kit.Write(c.ShardTarget(1)))

	e.Step("with the token from status it goes, and the other shard is untouched")
	advice := discardAdvice.FindStringSubmatch(refusal)
	if advice == nil {
		e.Fatalf("there is no token in %q", refusal)
	}
	c.Annotate("valkey.io/discard-shards", advice[1])
	e.AwaitGone("StatefulSet", c.ShardObject(1))
	e.AwaitGone("Service", c.ClientService(1))
	c.AwaitCondition("Degraded=False")
	c.AwaitSettled()
	e.Equal("the primary of shard 0", c.Primary(0).ID, kept.ID)
	e.Equal("its keys", kept.KeyCount(), keptKeys)
	e.Eventually("the binding has one shard", func() error { return kit.Same("its shards", boundTarget(e, c).Address, c.Target().Address) })
}

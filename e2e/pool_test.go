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
	// The certificate loses the shard's names, and that reissue is to restart nothing.
	c.Patch(`{tls: {rotation: {strategy: Reload}}}`)
	kept, leaving := c.Primary(0), c.Primary(1)
	keptKeys, leavingKeys := kept.KeyCount(), leaving.KeyCount()
	record = c.Record()
	c.Annotate("valkey.io/discard-shards", "yes")
	c.Patch(`{shards: 1}`)
	token := awaitDiscardToken(e, c)
	e.Consistently(2*time.Second, "no pod goes", record.NoRestart)
	e.Equal("the keys of shard 1", leaving.KeyCount(), leavingKeys)
	e.Must(kit.Write(c.ShardTarget(1)))

	e.Step("with the token from status it goes, and the other shard is untouched")
	c.Annotate("valkey.io/discard-shards", token)
	e.AwaitGone("StatefulSet", c.ShardObject(1))
	e.AwaitGone("Service", c.ClientService(1))
	c.AwaitCondition("Degraded=False")
	c.AwaitSettled()
	e.Equal("the primary of shard 0", c.Primary(0).ID, kept.ID)
	e.Equal("its keys", kept.KeyCount(), keptKeys)
	e.Eventually("the binding has one shard", func() error { return kit.Same("its shards", boundTarget(e, c).Address, c.Target().Address) })
}

func TestPoolThatNeedsItsReplicasRestartsThemFirst(t *testing.T) {
	e := kit.NewSlow(t)
	c := issued(e, kit.ValkeyPool, `shards: 2, replicas: 1, failover: {minReplicas: 1}, rollout: {maxParallelShards: 1}`)
	c.Patch(`{tls: {rotation: {strategy: RollingRestart}}}`)
	c.AwaitSettled()
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()

	c.AwaitServing(c.Renew())
	c.AwaitHealed()
	var roles []string
	for _, restart := range record.Restarts() {
		// A temporary replica had no role at the start.
		if restart.RoleBefore != "" {
			roles = append(roles, restart.RoleBefore)
		}
	}
	e.Equal("the order of restarts", roles, []string{"replica", "replica", "primary", "primary"})
	writes.ExpectClean()
	keys.ExpectIntact()
}

// awaitDiscardToken waits until a scale-in is refused, and gives the token that status offers.
func awaitDiscardToken(e *kit.Case, c *kit.Cluster) string {
	e.Helper()
	refusal := c.AwaitCondition("Degraded=True/ScaleInRefused", "valkey.io/discard-shards=").Condition("Degraded").Message
	advice := discardAdvice.FindStringSubmatch(refusal)
	if advice == nil {
		e.Fatalf("there is no token in %q", refusal)
	}
	return advice[1]
}

func TestPoolDiscardTokenIsGoodForOneScaleIn(t *testing.T) {
	e := kit.NewSlow(t)
	c := issued(e, kit.ValkeyPool, `shards: 1`)
	keys, writes := c.Fill(200, 0), c.Load()
	grow := func() {
		e.Helper()
		c.Patch(`{shards: 2}`)
		c.AwaitSettled()
	}
	awaitShrunk := func() {
		e.Helper()
		e.AwaitGone("StatefulSet", c.ShardObject(1))
		c.AwaitSettled()
	}
	refusedScaleIn := func() (token string) {
		e.Helper()
		grow()
		// This client verifies the new Service's name, and leaves a key.
		clientOf(e, c.ShardTarget(1))
		c.Patch(`{shards: 1}`)
		return awaitDiscardToken(e, c)
	}

	e.Step("an empty shard goes with no token")
	grow()
	c.Patch(`{shards: 1}`)
	awaitShrunk()

	e.Step("one with a key needs it")
	first := refusedScaleIn()
	c.Annotate("valkey.io/discard-shards", first)
	awaitShrunk()

	e.Step("the annotation is still there, and does not allow the same scale-in again")
	second := refusedScaleIn()
	e.Equal("the token is the same", second == first, false)
	e.Equal("the keys of shard 1", c.Primary(1).KeyCount(), 1)
	c.Annotate("valkey.io/discard-shards", second)
	awaitShrunk()
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestPoolWithAnExistingSecretChangesItsCAByRestart(t *testing.T) {
	e := kit.NewSlow(t)
	names := e.PoolNames("c", 2)
	old, next := kit.NewCA("old").Leaf(names), kit.NewCA("new").Leaf(names)
	e.Secret("tls", old.Data())
	c := e.Pool("c", `{shards: 2, replicas: 1, tls: {enabled: true, existingSecret: tls, rotation: {strategy: RollingRestart}}}`)
	c.AwaitServing(old)
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()

	e.Step("bad material reaches no node")
	e.Secret("tls", with(next.Data(), "tls.key", old.KeyPEM()))
	awaitRefused(c, "KeyMismatch", "tls.key")
	e.Must(errors.Join(c.Serves(old), record.NoRestart()))
	e.Secret("tls", old.Data())
	c.AwaitCondition("TLSReady=True")

	changeCA(e, c, old, func() *kit.Cert { e.Secret("tls", next.Data()); return next }, nil)
	e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestANameBelongsToOneKind(t *testing.T) {
	e := kit.NewSlow(t)
	const spec = `{shards: 1, persistence: {size: 1Gi}}`
	c := e.Pool("c", spec)
	c.AwaitSettled()
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()
	expectRefused := func(kind, name, spec string, messageParts ...string) {
		e.Helper()
		e.Step("a %s named %s", kind, name)
		before := inventory(e)
		rival := e.Make(kind, name, spec)
		rival.AwaitCondition("Ready=False/NameConflict", messageParts...)
		expectNoPod(e, rival)
		e.Delete(kind, name)
		e.AwaitGone(kind, name)
		e.Eventually("all is as it was", func() error { return kit.Same("the objects", inventory(e), before) })
	}

	expectRefused(kit.Valkey, "c", `{}`)
	expectRefused(kit.ValkeyCluster, "c", spec)
	// Its StatefulSet and client Service would be those of the pool's first shard.
	expectRefused(kit.Valkey, "c-0", `{}`, "valkey-c-0")
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
	writes.ExpectClean()

	e.Step("the pool is deleted, and its volume is still not another kind's to take")
	e.Delete(c.Kind, c.Name)
	awaitOnlyLeft(e)
	expectRefused(kit.ValkeyCluster, "c", spec, "data-valkey-c-0-0")
	e.Pool("c", spec).AwaitSettled()
	keys.ExpectIntact()
}

// inventory gives the identity and the owners of the objects for which two resources could compete.
func inventory(e *kit.Case) map[string]string {
	e.Helper()
	all := map[string]string{}
	for _, kind := range []string{"StatefulSet", "Service", "Secret", "PodDisruptionBudget", "PersistentVolumeClaim"} {
		for _, object := range e.List(kind) {
			all[kind+"/"+object.GetName()] = object.Field("metadata.uid") + " " + object.Field("metadata.ownerReferences")
		}
	}
	return all
}

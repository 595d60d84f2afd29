package e2e

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// changeIssuersCA takes a resource from startWithLogin to another CA.
func changeIssuersCA(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	e.Step("a change of CA")
	changeCA(e, c, c.AwaitIssued(nil), func() *kit.Cert {
		e.Issuer("ca", kit.NewCA("next"))
		return c.Renew()
	}, nil)
}

func TestExternalClusterThroughItsLife(t *testing.T) {
	kit.LabOnly(t)
	kit.Slow(t)
	t.Parallel()
	for _, mode := range []string{loadBalancer, nodePort, tlsRoute} {
		t.Run(mode, func(t *testing.T) { exposedClusterThroughItsLife(kit.New(t), mode) })
	}
}

func exposedClusterThroughItsLife(e *kit.Case, mode string) {
	domain := e.Domain()
	c := startWithLogin(e, kit.ValkeyCluster, `shards: 1, replicas: 1, `+fromCA+`, `+exposed(mode, domain))
	before := c.AwaitExposed(domain).ExternalEndpoints
	outside, record := c.LoadOutside(domain), c.Record()

	e.Step("a renewal by restart, which moves the primary")
	c.AwaitServing(c.Renew())
	c.AwaitExposed(domain)
	e.Must(record.OrderedRoll())

	c.Patch(`{` + byReload + `}`)
	changeIssuersCA(e, c)

	e.Step("a shard comes and goes")
	leaf := c.AwaitIssued(nil)
	c.Patch(`{shards: 2}`)
	c.AwaitExposed(domain)
	expectBalanced(e, c, 2)
	outside.AwaitWrites()
	c.Patch(`{shards: 1}`)
	e.Equal("the endpoints", c.AwaitExposed(domain).ExternalEndpoints, before)
	expectServices(e, mode, c.Object("external"), c.Object("0-0-external"), c.Object("0-1-external"))
	e.Must(errors.Join(c.Serves(leaf), record.AlwaysReady()))
	outside.ExpectClean()
}

func TestExternalReplicationThroughItsLife(t *testing.T) {
	kit.LabOnly(t)
	kit.Slow(t)
	t.Parallel()
	for name, subject := range map[string]struct{ kind, fields, mode string }{
		"Valkey":    {kit.Valkey, `replicas: 1`, nodePort},
		"Pool":      {kit.ValkeyPool, `shards: 2, replicas: 1`, tlsRoute},
		"Sentinels": {kit.Valkey, withSentinels, loadBalancer},
	} {
		t.Run(name, func(t *testing.T) {
			e := kit.New(t)
			c := startWithLogin(e, subject.kind, subject.fields+`, `+fromCA+`, `+exposed(subject.mode, e.Domain()))
			exposedReplicationThroughItsLife(e, c)
		})
	}
}

func exposedReplicationThroughItsLife(e *kit.Case, c *kit.Cluster) {
	domain := e.Domain()
	before := c.AwaitExposed(domain).ExternalEndpoints
	clients := []*kit.Load{c.LoadOutside(domain)}
	if len(c.Status().Sentinel.Nodes) > 0 {
		clients = append(clients, c.LoadWith(c.OutsideSentinelTarget(domain), kit.Reconnecting))
	}

	e.Step("a renewal and a switchover")
	c.AwaitServing(c.Renew())
	c.Switchover()
	c.AwaitExposed(domain)
	changeIssuersCA(e, c)

	e.Step("a replica is added, and a primary is evicted")
	leaf := c.AwaitIssued(nil)
	c.Patch(`{replicas: 2}`)
	c.AwaitServing(leaf)
	evicted := c.Primary(0).Pod
	e.Eventually("the budget allows it", func() error { return kit.Evict(evicted) })
	c.AwaitReplaced(evicted)
	c.AwaitHealed()
	c.AwaitExposed(domain)

	e.Step("a replica is removed")
	c.Patch(`{replicas: 1}`)
	c.AwaitExposed(domain)
	for _, client := range clients {
		client.ExpectClean()
	}

	e.Step("a primary is killed, and the address follows its heir")
	keys := c.Fill(200, 0)
	c.Crash(c.Primary(0).Pod)
	c.AwaitHealed()
	e.Equal("the endpoints", c.AwaitExposed(domain).ExternalEndpoints, before)
	keys.ExpectIntact()
}

func TestExternalSentinelClientsFailOverWithNoOperator(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator, domain := e.OwnOperator(), e.Domain()
	c := startWithLogin(e, kit.ValkeyPool, `shards: 2, `+withSentinels+`, `+fromCA)
	inside := loadBoth(e, c, kit.Reconnecting)

	c.Patch(`{` + exposed(tlsRoute, domain) + `}`)
	c.AwaitExposed(domain)
	expectServices(e, tlsRoute, c.Object("sentinel-external"), c.Object("0-external"), c.Object("1-external"),
		c.Object("0-0-external"), c.Object("0-1-external"), c.Object("1-0-external"), c.Object("1-1-external"))
	inside.expectClean()

	e.Step("a primary is killed while there is no operator")
	outside, heir := c.LoadWith(c.OutsideSentinelTarget(domain), confirmedWrites), c.Replica(1)
	e.Eventually("the Sentinels see its heir", func() error { return c.SentinelsSee(heir) })
	operator.Stop()
	c.Crash(c.Primary(1).Pod)
	e.Eventually("the Sentinels name the heir", func() error { return c.SentinelsName(heir) })
	e.Eventually("a new client outside writes to every shard", func() error {
		client := c.OutsideSentinelTarget(domain).Client()
		defer client.Close()
		return load.ForEachPrimary(e.Context(), client, func(ctx context.Context, primary *redis.Client) error {
			return primary.Set(ctx, "probe", "probe", 0).Err()
		})
	})
	outside.AwaitWrites()
	operator.Start()
	c.AwaitHealed()
	c.AwaitExposed(domain)
	outside.ExpectNoLoss()
}

func TestExternalClientsDoNotNoticeADrain(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	e.Issuer("ca", kit.NewCA("root"))
	// Each is an only copy, and so moves through a temporary replica.
	for name, subject := range map[string]struct{ kind, size string }{
		"cluster": {kit.ValkeyCluster, `shards: 1`}, "single": {kit.Valkey, `replicas: 0`},
	} {
		e.Step("a %s", subject.kind)
		domain := name + "." + e.Domain()
		c := e.MakeWithAdmin(subject.kind, name, subject.size+`, `+fromCA+`, `+exposed(loadBalancer, domain))
		c.AwaitExposed(domain)
		outside := c.LoadOutside(domain)
		drainPrimary(e, c)
		c.AwaitExposed(domain)
		outside.ExpectClean()
	}
	expectServices(e, loadBalancer, "valkey-cluster-external", "valkey-cluster-0-0-external", "valkey-single-external")
}

func TestExternalNodeLeadsOnlyOnceItHasAnAddress(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	domain := e.Domain()
	c := startWithLogin(e, kit.ValkeyCluster, `shards: 1, `+fromCA+`, `+exposed(loadBalancer, domain))
	c.AwaitExposed(domain)
	outside, primary := c.LoadOutside(domain), c.Primary(0)

	release := e.HoldAddresses()
	c.Patch(`{replicas: 1}`)
	c.AwaitCondition("Progressing=True/AwaitingAddress", c.Object("0-1-external"))
	e.Eventually("the replica is in sync", c.Healthy)

	e.Step("neither a switchover nor a drain goes to it")
	request := c.RequestSwitchover()
	e.Consistently(15*time.Second, "the primary stays", func() error {
		return errors.Join(
			kit.Same("the primary", c.Primary(0).ID, primary.ID),
			kit.Same("it may be evicted", kit.Evict(primary.Pod, "All") == nil, false))
	})

	release()
	c.Await("has switched over", func(s kit.Status) bool { return s.ObservedSwitchoverRequest == request })
	c.AwaitExposed(domain)
	e.Equal("the primary", c.Primary(0).Name, c.Object("0-1"))
	outside.ExpectClean()
}

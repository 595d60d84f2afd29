package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

var kindsOfAFleet = []string{kit.ValkeyCluster, kit.Valkey, kit.ValkeyPool}

// fleetMember makes the nth resource of a fleet: the kinds take turns, and each has one shard with one replica.
func fleetMember(e *kit.Case, nth int, source string) *kit.Cluster {
	kind, shards := kindsOfAFleet[nth%len(kindsOfAFleet)], "shards: 1, "
	if kind == kit.Valkey {
		shards = ""
	}
	return e.Make(kind, fmt.Sprintf("r%d", nth), `{`+shards+`replicas: 1, tls: {enabled: true, `+source+`,
		rotation: {strategy: RollingRestart, clientTrustDelay: 0s}}}`)
}

// handRenewed is a member of a fleet whose certificates the case makes.
type handRenewed struct {
	*kit.Cluster
	leaf  *kit.Cert
	renew func(...kit.CertOption)
}

// fleetExpiringIn is settled, and has a resource for each number of days.
func fleetExpiringIn(e *kit.Case, days ...int) (fleet []*handRenewed, resources []*kit.Cluster) {
	ca := kit.NewCA("root")
	for nth, left := range days {
		name, member := fmt.Sprintf("r%d", nth), &handRenewed{}
		member.renew = func(options ...kit.CertOption) {
			member.leaf = ca.Leaf(slices.Concat(e.ValkeyNames(name), e.PoolNames(name, 1)), options...)
			e.Secret(name, member.leaf.Data())
		}
		member.renew(kit.Valid(-time.Minute, time.Duration(left)*24*time.Hour))
		member.Cluster = fleetMember(e, nth, "existingSecret: "+name)
		fleet, resources = append(fleet, member), append(resources, member.Cluster)
	}
	for _, member := range fleet {
		member.AwaitServing(member.leaf)
	}
	return fleet, resources
}

func TestFleetWaitsOutAFreezeAndThenRestartsInOrderOfExpiry(t *testing.T) {
	e := kit.New(t)
	operator := e.OwnOperator("fleet.maxConcurrentRestarts=1", "fleet.paused=true")
	fleet, resources := fleetExpiringIn(e, 20, 30, 10)
	second, last, first := fleet[0], fleet[1], fleet[2]
	turns, writes := e.RecordTurns(resources...), second.Load()

	for _, member := range fleet {
		member.renew()
	}
	for ahead, member := range []*handRenewed{first, second, last} {
		member.AwaitCondition("Progressing/Paused", "fleet.paused")
		member.AwaitTurn("Queued", ahead+1)
	}
	e.Equal("those that restarted during the freeze", len(turns.Order()), 0)

	e.Step("the freeze ends")
	operator.Install("fleet.paused=false")
	last.AwaitCondition("Progressing/Queued", "position 2")

	e.Step("the leader is replaced in the middle of a turn")
	e.Eventually("the second has begun", func() error { return kit.Same("those that began", len(turns.Order()) >= 2, true) })
	operator.Stop()
	operator.Start()

	for _, member := range fleet {
		member.AwaitServing(member.leaf)
		member.AwaitTurn("", 0)
	}
	e.Equal("the order", turns.Order(), []string{first.Name, second.Name, last.Name})
	e.Equal("the most at once", turns.MostAtOnce(), 1)
	writes.ExpectClean()
}

func TestFleetIsHeldAfterThreeInARowGetStuck(t *testing.T) {
	e := kit.NewSlow(t)
	operator := e.OwnOperator("fleet.maxConcurrentRestarts=1", "fleet.paused=true")
	fleet, resources := fleetExpiringIn(e, 10, 11, 12, 20, 21, 22)
	stuck, held, repaired, expiring := fleet[:3], fleet[3], fleet[4], fleet[5]
	allowPods := forbidNewPods(e)
	for ahead, member := range fleet {
		member.renew()
		member.AwaitTurn("Queued", ahead+1)
	}
	turns := e.RecordTurns(resources...)

	e.Step("each of the first three loses a replica, and gives up its place")
	operator.Install("fleet.paused=false")
	for _, member := range stuck {
		member.AwaitTurn("Stuck", 0)
	}
	held.AwaitTurn("Held", 1)
	held.AwaitCondition("Progressing/Queued", "3 resources in a row got stuck")
	e.Must(errors.Join(
		operator.Reports(1, "valkey_operator_fleet_turn", `cluster="r3"`, `turn="Held"`),
		operator.Reports(2, "valkey_operator_fleet_queue_position", `cluster="r4"`)))
	metrics, err := operator.HTTP(operator.Leader().Name, "/metrics")
	e.Must(err)
	e.Contains("the metrics", metrics, "valkey_operator_fleet_held 1\n", "valkey_operator_fleet_max_concurrent_restarts 1\n")

	e.Step("a new leader keeps the hold, and a reload and the last call go through it")
	operator.Kill(operator.Leader())
	expiring.Patch(`{tls: {rotation: {strategy: Reload}}}`)
	expiring.renew(kit.Valid(-time.Minute, lastMinute*2/3))
	expiring.AwaitServing(expiring.leaf)
	expiring.Patch(`{tls: {rotation: {strategy: RollingRestart}}}`)
	expiring.AwaitSettled()
	expiring.renew()
	expiring.AwaitTurn("Held", 1)
	expiring.AwaitServing(expiring.leaf)
	expiring.AwaitEvent("ReloadedInPlace", "expire")
	e.Equal("those that restarted", turns.Order(), []string{"r0", "r1", "r2"})

	e.Step("so does a repair")
	data, primary := repaired.Fill(100, 10), repaired.Primary(0)
	repaired.Crash(primary.Pod)
	repaired.Await("another pod leads", func(s kit.Status) bool { return s.Has("Ready=True") && s.Primary != primary.Name })
	repaired.AwaitTurn("Held", 2)

	e.Step("the stuck ones recover, and the rest follow")
	allowPods()
	for _, member := range fleet {
		member.AwaitServing(member.leaf)
		member.AwaitTurn("", 0)
	}
	data.ExpectIntact()
}

// Its sixty pods would starve any case beside it.
func TestThirtyResourcesFollowOneCAFiveAtATime(t *testing.T) {
	kit.Slow(t)
	e := kit.NewSerial(t)
	e.OwnOperator("fleet.maxConcurrentRestarts=5")
	issuer := e.ClusterIssuer(kit.NewCA("old"))
	var fleet []*kit.Cluster
	for nth := range 30 {
		fleet = append(fleet, fleetMember(e, nth, `issuerRef: {kind: ClusterIssuer, name: `+issuer+`}`))
	}
	var leaves []*kit.Cert
	for _, c := range fleet {
		leaf := c.AwaitIssued(nil)
		c.AwaitServing(leaf)
		leaves = append(leaves, leaf)
	}
	turns, loads := e.RecordTurns(fleet...), []*kit.Load{fleet[0].Load(), fleet[1].Load(), fleet[2].Load()}

	ca := kit.NewCA("new")
	e.ClusterIssuer(ca)

	for nth, c := range fleet {
		c.AwaitServing(c.AwaitIssued(leaves[nth]))
		c.AwaitTrust(ca)
	}
	e.Equal("those that restarted", len(turns.Order()), len(fleet))
	e.Equal("the most at once", turns.MostAtOnce(), 5)
	for _, writes := range loads {
		writes.ExpectClean()
	}
}

package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// anElection outlasts the default down-after-milliseconds and the vote that follows it.
const anElection = 12 * time.Second

// holdPodsBack is forbidNewPods for a long stretch, after which a StatefulSet would take minutes to try again by itself.
func holdPodsBack(e *kit.Case) (allow func()) {
	lift := forbidNewPods(e)
	return func() {
		lift()
		for _, set := range e.List("StatefulSet") {
			e.Patch("StatefulSet", set.GetName(), fmt.Sprintf(`{metadata: {annotations: {e2e.valkey.io/woken: %q}}}`, time.Now()))
		}
	}
}

// follows checks that the pod of that name has a server in sync with the primary.
func follows(c *kit.Cluster, pod string, primary kit.Node) error {
	nodes, err := c.Nodes()
	for _, node := range nodes {
		if node.Name == pod {
			own, ownErr := node.Fields("INFO", "replication")
			primarys, primaryErr := primary.Fields("INFO", "replication")
			return errors.Join(ownErr, primaryErr, kit.Same("its role", node.Role, "replica"),
				kit.Same("its link", own["master_link_status"], "up"), kit.Same("its history", own["master_replid"], primarys["master_replid"]))
		}
	}
	return errors.Join(err, fmt.Errorf("there is no %s", pod))
}

// awaitReplacedBySentinels waits until the heir leads, every Sentinel says so, and the old primary's pod follows it.
func (s succession) awaitReplacedBySentinels(e *kit.Case) {
	e.Helper()
	e.Eventually("the Sentinels have promoted "+s.heir.Name, func() error { return errors.Join(s.promoted(), s.c.SentinelsName(s.heir)) })
	e.Eventually(s.old.Name+" follows it", func() error { return follows(s.c, s.old.Name, s.heir) })
}

// expectAwayUntilVerdict checks that the old primary's server started again only after the Sentinels had agreed that it
// was down. One that listens sooner makes them count down-after-milliseconds anew.
func (s succession) expectAwayUntilVerdict(e *kit.Case, killed time.Time) {
	e.Helper()
	var verdicts []time.Time
	for _, sentinel := range s.c.MustSentinels() {
		verdicts = append(verdicts, loggedAt(e, sentinel.Pod, killed, "+odown master "+s.c.MonitoredName(0)+" "+s.c.Host(s.old.Name))...)
	}
	starts := loggedAt(e, s.old.Pod, killed, "Valkey is starting")
	if len(verdicts) == 0 || len(starts) == 0 || starts[0].Before(slices.MinFunc(verdicts, time.Time.Compare)) {
		e.Errorf("the server of %s started at %v, want that after the first +odown of %v", s.old.Name, starts, verdicts)
	}
}

// loggedAt gives the times of the lines with that text, which Valkey has logged in a pod's first container since then.
func loggedAt(e *kit.Case, pod core.Pod, since time.Time, text string) (times []time.Time) {
	e.Helper()
	for line := range strings.Lines(e.Kubectl("logs", pod.Name, "--container", pod.Spec.Containers[0].Name)) {
		if strings.Contains(line, text) {
			// The server's own time, after pid:role, is that of the event. The runtime's is when it read the line.
			at, err := time.Parse("02 Jan 2006 15:04:05.000", strings.Join(strings.Fields(line)[1:5], " "))
			e.Must(err)
			if at.After(since) {
				times = append(times, at)
			}
		}
	}
	return times
}

// failOverAlone kills a shard's primary under a Sentinel client while the operator is stopped, and then starts the operator.
func failOverAlone(e *kit.Case, operator *kit.OwnOperator, c *kit.Cluster, shard int) {
	e.Helper()
	writes, s := c.LoadWith(c.SentinelTarget(), confirmedWrites), succession{c, c.Primary(shard), c.Replica(shard)}
	operator.Stop()
	c.Crash(s.old.Pod)
	s.awaitReplacedBySentinels(e)
	writes.AwaitWrites()
	expectTakenAsItIs(e, operator, c, s.heir)
	writes.ExpectNoLoss()
}

// expectTakenAsItIs starts the operator, which must leave the Sentinels' choice in the lead, and send plain clients there.
func expectTakenAsItIs(e *kit.Case, operator *kit.OwnOperator, c *kit.Cluster, primary kit.Node) {
	e.Helper()
	stays := e.Throughout(primary.Name+" leads", func() error { time.Sleep(100 * time.Millisecond); return leads(primary) })
	operator.Start()
	c.Await("names "+primary.Name, func(s kit.Status) bool {
		return len(s.Primaries()) > primary.Shard && s.Primaries()[primary.Shard] == primary.Name
	})
	c.AwaitHealed()
	e.Must(stays())
	e.Equal("the primary", c.Primary(primary.Shard).ID, primary.ID)
	clientOf(e, c.ShardTarget(primary.Shard))
}

// awaitReadOnly waits until a plain client hears READONLY. Not one of its writes may be taken before that.
func awaitReadOnly(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	e.Eventually("a plain client hears READONLY", func() error {
		err := kit.Write(c.Target())
		e.Must(kit.Same("a plain client could write", err == nil, false))
		if strings.Contains(err.Error(), "READONLY") {
			return nil
		}
		return err
	})
}

func TestSentinelsFailOverWithNoOperator(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	operator := e.OwnOperator()
	e.Issuer("ca", kit.NewCA("root"))
	c := e.MakeWithAdmin(kit.Valkey, "c", withSentinels+`, tls: {enabled: true, issuerRef: {name: ca}}`)
	c.AwaitServing(c.AwaitIssued(nil))
	expectLeastRights(e, c)
	keys, writes := c.FillMixed(200, 0), loadBoth(e, c, confirmedWrites)
	operator.Stop()

	e.Step("the primary's pod is lost, and another takes its name")
	s := succession{c, c.Primary(0), c.Replica(0)}
	c.Destroy(s.old.Pod)
	c.AwaitReplaced(s.old.Pod)
	awaitReadOnly(e, c)
	s.awaitReplacedBySentinels(e)
	writes.bySentinel.AwaitWrites()

	// Both heirs are servers that the operator has never seen.
	for range 2 {
		s = succession{c, c.Primary(0), c.Replica(0)}
		e.Step("%s is killed, and comes straight back empty", s.old.Name)
		e.Eventually("the Sentinels see its heir", func() error { return c.SentinelsSee(s.heir) })
		killed := time.Now()
		c.Crash(s.old.Pod)
		s.awaitReplacedBySentinels(e)
		s.expectAwayUntilVerdict(e, killed)
		writes.bySentinel.AwaitWrites()
	}

	e.Step("the operator comes back")
	expectTakenAsItIs(e, operator, c, s.heir)
	keys.ExpectIntact()
	writes.expectNoLoss()
}

func TestSentinelsAndAFrozenPrimaryWithNoOperator(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	e.Issuer("ca", kit.NewCA("root"))
	c := e.MakeWithAdmin(kit.Valkey, "c", withSentinels+`, `+fromCA)
	c.AwaitServing(c.AwaitIssued(nil))
	keys, s := c.FillMixed(200, 0), succession{c, c.Primary(0), c.Replica(0)}
	operator.Stop()

	e.Step("the primary freezes and its replica restarts: an empty node is not promoted")
	thaw := c.Freeze(s.old.Pod)
	c.Crash(s.heir.Pod)
	e.Eventually("the Sentinels agree that the primary is down", func() error {
		entry, err := c.MustSentinels()[0].Entry(0)
		return errors.Join(err, kit.Same("o_down is in "+entry["flags"], strings.Contains(entry["flags"], "o_down"), true))
	})
	e.Consistently(anElection, "they keep the primary", func() error {
		return errors.Join(c.SentinelsName(s.old), kit.Same("the empty node leads", s.promoted() == nil, false))
	})
	thaw()
	e.Eventually("all is as it was", func() error { return errors.Join(follows(c, s.heir.Name, s.old), c.SentinelsSee(s.heir)) })
	keys.ExpectIntact()

	e.Step("it freezes again, and is replaced")
	s = succession{c, c.Primary(0), c.Replica(0)}
	idle, sentinel := s.old.Client(), userOfSentinels(e, c, s.old)
	defer idle.Close()
	connection, err := idle.ClientID(e.Context()).Result()
	e.Must(err)
	thaw = c.Freeze(s.old.Pod)
	e.Eventually("the Sentinels have promoted the heir", func() error { return errors.Join(s.promoted(), c.SentinelsName(s.heir)) })
	writes := c.LoadWith(c.SentinelTarget(), load.Options{})
	e.Eventually("no Sentinel could make the heir copy it", func() error { return mayRun(s.heir, sentinel, "REPLICAOF a 1", false) })

	e.Step("it wakes while no Sentinel answers, and holds back every write")
	var thaws []func()
	for _, sentinel := range c.MustSentinels() {
		thaws = append(thaws, c.Freeze(sentinel.Pod))
	}
	thaw()
	e.Eventually("it is fenced", s.fenced)
	e.Consistently(5*time.Second, "it stays so", s.fenced)

	e.Step("the Sentinels answer again; it follows its heir, and has closed its connections")
	for _, thaw := range thaws {
		thaw()
	}
	awaitReadOnly(e, c)
	s.awaitReplacedBySentinels(e)
	e.Equal("the replica", c.Replica(0).ID, s.old.ID)
	e.Eventually("they could promote it again", func() error { return mayRun(s.old, sentinel, "REPLICAOF NO ONE", true) })
	e.Equal("the idle connection is still open", idle.ClientID(e.Context()).Val() == connection, false)

	expectTakenAsItIs(e, operator, c, s.heir)
	keys.ExpectIntact()
	writes.AwaitWrites()
	writes.ExpectNoLoss()
}

// A hello that waited behind the hold would keep the pings behind it waiting, and the Sentinel would call the primary down.
func TestSentinelsStillHearAPrimaryThatHoldsWrites(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	operator := e.OwnOperator()
	e.Issuer("ca", kit.NewCA("root"))
	c := e.MakeWithAdmin(kit.Valkey, "c", withSentinels+`, `+fromCA)
	c.AwaitServing(c.AwaitIssued(nil))
	s, sentinels := succession{c, c.Primary(0), c.Replica(0)}, c.MustSentinels()
	user := userOfSentinels(e, c, s.old)
	operator.Stop()

	e.Step("the primary loses its replica and two Sentinels")
	thaws := []func(){c.Freeze(s.heir.Pod), c.Freeze(sentinels[1].Pod), c.Freeze(sentinels[2].Pod)}
	e.Eventually("it holds writes", s.fenced)
	e.Consistently(anElection, "the third does not call it down", func() error {
		entry, err := sentinels[0].Entry(0)
		return errors.Join(err, kit.Same("s_down is in "+entry["flags"], strings.Contains(entry["flags"], "s_down"), false))
	})

	e.Step("they are back")
	for _, thaw := range thaws {
		thaw()
	}
	e.Eventually("it passes hellos on again", func() error { return mayRun(s.old, user, "PUBLISH __sentinel__:hello a", true) })
	expectTakenAsItIs(e, operator, c, s.old)
}

func TestOperatorElectsOnlyWhereSentinelsCannot(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	// With this setting the Sentinels are able to decide, and take longer over it than the case lasts.
	c := issued(e, kit.Valkey, `replicas: 1, persistence: {size: 1Gi}, sentinel: {config: {down-after-milliseconds: "3600000"}}`)
	keys, writes, s := c.FillMixed(200, 0), loadBoth(e, c, confirmedWrites), succession{c, c.Primary(0), c.Replica(0)}

	e.Step("the primary is lost, and the operator leaves that to the Sentinels")
	allow := holdPodsBack(e)
	c.Destroy(s.old.Pod)
	c.AwaitCondition("Progressing=True/AwaitingSentinels")
	e.Consistently(anElection, "nobody is promoted", func() error { return kit.Same("the heir leads", s.promoted() == nil, false) })

	e.Step("two Sentinels are lost too, so it elects, and tells the third")
	sentinels := c.MustSentinels()
	c.Destroy(sentinels[0].Pod, sentinels[1].Pod)
	e.Eventually("the heir leads", func() error {
		named, err := sentinels[2].Primary(0)
		return errors.Join(err, s.promoted(), s.routed(), kit.Same("the last Sentinel's primary", named, c.Host(s.heir.Name)))
	})
	clientOf(e, c.Target())
	allow()
	c.AwaitReplaced(s.old.Pod, sentinels[0].Pod, sentinels[1].Pod)
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, s.heir.ID)
	writes.expectNoLoss()

	e.Step("a lost quorum is named, and stops no client")
	c.Patch(`{sentinel: {config: null}}`)
	c.AwaitSettled()
	writes, sentinels, allow = loadBoth(e, c, load.Options{}), c.MustSentinels(), holdPodsBack(e)
	c.Destroy(sentinels[1].Pod, sentinels[2].Pod)
	c.AwaitCondition("Degraded=True/NoQuorum")
	c.Await("counts none in touch", func(s kit.Status) bool { return s.Sentinel.Ready == "0/3" })
	allow()
	c.AwaitHealed()
	c.AwaitCondition("Degraded=False")
	writes.expectClean()

	e.Step("every copy restarts with no operator, and the shard waits for it")
	operator.Stop()
	pods := c.MustPods()
	c.Destroy(pods...)
	c.AwaitReplaced(pods...)
	e.Eventually("the new pods answer", func() error { _, err := c.Nodes(); return err })
	e.Consistently(anElection, "no node leads", func() error {
		nodes, err := c.Nodes()
		for _, node := range nodes {
			err = errors.Join(err, kit.Same("the role of "+node.Name, node.Role, "replica"))
		}
		return err
	})
	operator.Start()
	c.AwaitHealed()
	clientOf(e, c.SentinelTarget())
	keys.ExpectIntact()
}

// An address cannot be made to pass from one pod to another, so this has the names of lost pods lead to the addresses
// of the neighbour's, which is what a stale name does after such a reuse. In plaintext, only the logins keep them apart.
func TestSentinelsOfTheSameNameNeverMix(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c, neighbour := e.Valkey("c", `{`+withSentinels+`}`), e.OtherNamespace().Valkey("c", `{`+withSentinels+`}`)
	c.AwaitSettled()
	neighbour.AwaitSettled()
	keys, theirKeys, theirWrites := c.Fill(100, 0), neighbour.Fill(200, 0), loadBoth(e, neighbour, kit.Reconnecting)
	s, lost := succession{c, c.Primary(0), c.Replica(0)}, c.MustSentinels()[0]
	theirPrimary, theirSentinel := neighbour.Primary(0), neighbour.MustSentinels()[0]
	refusedBefore, err := theirPrimary.Number("stats", "acl_access_denied_auth")
	e.Must(err)
	untouched := e.Throughout("the neighbour is untouched", func() error { time.Sleep(time.Second); return neighbour.Healthy() })

	e.Step("the primary and a Sentinel are lost, and their names lead to the neighbour's")
	allow := holdPodsBack(e)
	c.Destroy(s.old.Pod, lost.Pod)
	misdirect(e, c, lost.Name, theirSentinel.Pod)
	misdirect(e, c, s.old.Name, theirPrimary.Pod)
	e.Eventually("the Sentinels have been turned away there", func() error {
		refused, err := theirPrimary.Number("stats", "acl_access_denied_auth")
		return errors.Join(err, kit.Same("a login was refused", refused > refusedBefore, true))
	})
	e.Contains("the answer of the neighbour's Sentinel to this password",
		fmt.Sprint(askWith(e, theirSentinel, c.SentinelTarget().SentinelPassword)), "WRONGPASS")

	e.Step("the two that are left fail over, and learn nothing of the neighbour")
	e.Eventually("the heir leads", func() error { return errors.Join(s.promoted(), s.routed()) })
	e.Consistently(anElection, "they know only their own", func() error {
		sentinels, err := c.Sentinels()
		for _, sentinel := range sentinels {
			replicas, replicasErr := sentinel.Knows("REPLICAS", 0)
			peers, peersErr := sentinel.Knows("SENTINELS", 0)
			known := append(replicas, peers...)
			err = errors.Join(err, replicasErr, peersErr, kit.Same(fmt.Sprint("the length of ", known), len(known), 3),
				kit.Same(fmt.Sprint("its own among ", known), strings.Count(fmt.Sprint(known), c.Host("")), 3))
		}
		return errors.Join(err, s.promoted())
	})

	for _, pod := range []string{s.old.Name, lost.Name} {
		e.Delete("EndpointSlice", pod)
	}
	allow()
	c.AwaitHealed()
	e.Must(untouched())
	e.Equal("the neighbour's primary", neighbour.Primary(0).ID, theirPrimary.ID)
	keys.ExpectIntact()
	theirKeys.ExpectIntact()
	theirWrites.expectClean()
}

// misdirect has the DNS name of a pod that is gone give the address of another.
func misdirect(e *kit.Case, c *kit.Cluster, gone string, to core.Pod) {
	e.Helper()
	family := map[bool]string{true: "IPv4", false: "IPv6"}[netip.MustParseAddr(to.Status.PodIP).Is4()]
	e.Apply(fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice,
		metadata: {name: %s, labels: {kubernetes.io/service-name: valkey-%s}},
		addressType: %s, ports: [{name: valkey, port: 6379}], endpoints: [{hostname: %[1]s, addresses: [%[4]q]}]}`,
		gone, c.Name, family, to.Status.PodIP))
	to.Name = gone
	c.AwaitName(to)
}

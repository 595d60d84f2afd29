package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// longAbsence outlasts any timeout by which a node might open itself to writes again.
const longAbsence = 2 * time.Minute

// A succession is one change of a Valkey's primary, with checks for how far it has come.
type succession struct {
	c         *kit.Cluster
	old, heir kit.Node
}

func (s succession) announced() error {
	appointment, err := s.c.Appointment(0)
	return errors.Join(err, kit.Same("there is a successor", appointment.Successor != nil, true))
}

func (s succession) fenced() error {
	fenced, err := s.old.Fenced()
	return errors.Join(err, kit.Same(s.old.Name+" is fenced", fenced, true))
}

func (s succession) recorded() error {
	appointment, err := s.c.Appointment(0)
	return errors.Join(err, kit.Same("the heir is appointed", appointment.Primary != nil && *appointment.Primary == s.heir.Ordinal(), true))
}

func (s succession) promoted() error { return leads(s.heir) }

func (s succession) routed() error {
	pod, err := s.c.Routed(0)
	return errors.Join(err, kit.Same("the pod of the client Service", pod, s.heir.Name))
}

func (s succession) refuseRecord() (allow func()) { return s.c.RefuseAppointmentOf(s.heir) }
func (s succession) refuseRoute() (allow func())  { return s.c.RefuseRouting(0) }
func (s succession) refuseNothing() func()        { return func() {} }

// A death is a point in a succession at which the operator is killed.
type death struct {
	when    string
	reached func(succession) error
	// refuse stops the operator at its next write to the API, so that a kill cannot come later than that.
	refuse func(succession) (allow func())
	// whileAway, if set, keeps the operator away for longAbsence, and must hold all that time.
	whileAway func(succession) error
}

// play has begin start a succession, kills the operator in it, and waits until the next one has finished it.
func (d death) play(e *kit.Case, operator *kit.OwnOperator, c *kit.Cluster, begin func(succession)) {
	e.Helper()
	e.Step("the operator dies when %s", d.when)
	s, leader := succession{c, c.Primary(0), c.Replica(0)}, operator.Leader()
	allow := d.refuse(s)
	begin(s)
	e.Catch(d.when, func() error { return d.reached(s) })
	operator.Kill(leader)
	// The next pod is still waiting for the Lease.
	operator.Stop()
	e.Step("it left:\n%s", strings.Join(c.Routing(), "\n"))
	allow()
	if d.whileAway != nil {
		e.Consistently(longAbsence, "nothing gives way with no operator", func() error { return d.whileAway(s) })
	}
	operator.Start()
	e.Eventually("the heir leads", func() error { return errors.Join(s.promoted(), s.routed()) })
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, s.heir.ID)
}

func TestSwitchoverWithTheOperatorKilledAtEachStep(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator("leaseDuration=8s")
	c := issued(e, kit.Valkey, `replicas: 1`)
	keys, record := c.FillMixed(200, 0), c.Record()

	for _, d := range []death{
		{"the successor is named", succession.announced, succession.refuseRecord, nil},
		{"the old primary is fenced", succession.fenced, succession.refuseRecord, nil},
		{"the heir is appointed", succession.recorded, succession.refuseRoute, nil},
		// Both nodes are primaries now, and clients still reach the old one.
		{"the heir is promoted", succession.promoted, succession.refuseRoute, succession.fenced},
		{"the Service has moved", succession.routed, succession.refuseNothing, nil},
	} {
		// One client keeps its connection, and the other keeps making new ones.
		loads := []*kit.Load{c.LoadWith(c.Target(), load.Options{}), c.LoadMixed()}
		var request string
		d.play(e, operator, c, func(succession) { request = c.RequestSwitchover() })
		c.Await("has switched over", func(s kit.Status) bool { return s.ObservedSwitchoverRequest == request })
		for _, writes := range loads {
			// A write that stalls for long enough is an error to the client.
			writes.AwaitWrites()
			e.Equal("the number of READONLY answers", writes.ExpectNoLoss().ReadOnly, 0)
		}
	}
	e.Must(record.NoRestart())
	keys.ExpectIntact()
}

func TestFailoverWithTheOperatorKilledAtEachStep(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator("leaseDuration=8s")
	c := issued(e, kit.Valkey, `replicas: 1`)
	keys := c.FillMixed(200, 0)
	heirKeepsItsKeys := func(s succession) error { return kit.Same("it has them", s.heir.KeyCount() >= 200, true) }

	for _, d := range []death{
		{"the heir is appointed", succession.recorded, succession.refuseRoute, heirKeepsItsKeys},
		{"the Service has moved", succession.routed, succession.refuseNothing, nil},
		{"the heir is promoted", succession.promoted, succession.refuseNothing, nil},
	} {
		writes := c.LoadWith(c.Target(), confirmedWrites)
		d.play(e, operator, c, func(s succession) { e.Must(kit.KillContainer(s.old.Pod, "server")) })
		writes.AwaitWrites()
		writes.ExpectNoLoss()
		keys.ExpectIntact()
	}
}

func TestEmptyPrimaryNeverLeadsWithNoOperator(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	// A pod that began alone has to learn that it may no longer start by itself.
	c := issued(e, kit.Valkey, `replicas: 0`)
	outdated := startScript(e, c)
	c.Patch(`{replicas: 1}`)
	c.AwaitSettled()
	keys, primary, heir := c.FillMixed(200, 0), c.Primary(0), c.Replica(0)
	held := heir.KeyCount()
	expectNobodyLeads := func() {
		e.Helper()
		e.Consistently(5*time.Second, "no node leads, and the replica keeps its keys", func() error {
			nodes, err := c.Nodes()
			for _, node := range nodes {
				err = errors.Join(err, kit.Same("the role of "+node.Name, node.Role, "replica"))
			}
			return errors.Join(err, kit.Same("its keys", heir.KeyCount(), held), kit.Same("a write fails", kit.Write(c.Target()) != nil, true))
		})
	}
	operator.Stop()

	e.Step("the primary comes straight back on its address, and kubelet has not refreshed its start script")
	current := startScript(e, c)
	mountStartScript(e, c, primary, outdated)
	c.Crash(primary.Pod)
	expectNobodyLeads()

	e.Step("and then in a new pod")
	mountStartScript(e, c, primary, current)
	c.Destroy(c.MustPods()[primary.Ordinal()])
	c.AwaitReplaced(primary.Pod)
	e.Eventually("the new pod answers", func() error { _, err := c.Nodes(); return err })
	expectNobodyLeads()

	operator.Start()
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	keys.ExpectIntact()

	e.Step("with no replica to harm, a node starts by itself")
	c.Patch(`{replicas: 0}`)
	c.AwaitSettled()
	operator.Stop()
	c.Crash(c.Primary(0).Pod)
	clientOf(e, c.Target())
}

func startScript(e *kit.Case, c *kit.Cluster) []byte {
	e.Helper()
	serving, err := e.ReadSecret(c.Object("serving"))
	e.Must(err)
	return serving["start.sh"]
}

// mountStartScript stores a script, and waits until a node's pod has it. The operator must be stopped.
func mountStartScript(e *kit.Case, c *kit.Cluster, node kit.Node, script []byte) {
	e.Helper()
	e.Patch("Secret", c.Object("serving"), fmt.Sprintf(`{data: {start.sh: %q}}`, base64.StdEncoding.EncodeToString(script)))
	e.Eventually(node.Name+" has mounted it", func() error {
		// A change to a pod has kubelet refresh its mounts.
		e.Patch("Pod", node.Name, fmt.Sprintf(`{metadata: {annotations: {refreshed: %q}}}`, time.Now()))
		sum := e.Bash(fmt.Sprintf("kubectl exec -n %s %s -- sha256sum /etc/valkey/start.sh", e.Namespace, node.Name))
		return kit.Same("the sums agree", strings.Contains(sum, fmt.Sprintf("%x", sha256.Sum256(script))), true)
	})
}

func TestLastPrimaryLeadsWhenAllComeBackFromVolumes(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	const spec = `{replicas: 1, persistence: {size: 1Gi}}`
	c := e.Valkey("c", spec)
	c.AwaitSettled()
	early := c.FillMixed(200, 0)
	// So that choosing the first pod would be wrong.
	c.Switchover()
	last, stale := c.Primary(0), c.Replica(0)

	e.Step("the replica dies, the primary takes more writes, and dies too")
	allow := forbidNewPods(e)
	c.Destroy(stale.Pod)
	late := c.FillMixed(200, 0)
	c.Destroy(last.Pod)
	allow()
	c.AwaitReplaced(stale.Pod, last.Pod)
	expectAsItWas := func() {
		e.Helper()
		c.AwaitHealed()
		e.Equal("the primary", c.Primary(0).Name, last.Name)
		early.ExpectIntact()
		late.ExpectIntact()
	}
	expectAsItWas()

	e.Step("the Valkey is deleted, and made again over its volumes")
	e.Delete(c.Kind, c.Name)
	awaitOnlyLeft(e)
	c = e.Valkey("c", spec)
	c.AwaitSettled()
	expectAsItWas()
}

func TestStaleSnapshotThatIsSavedAgainDoesNotLead(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c := e.Valkey("c", `{replicas: 1, `+onSnapshots+`}`)
	c.AwaitSettled()
	early := c.FillMixed(200, 0)
	last, stale := c.Primary(0), c.Replica(0)
	restart := func(ordinal int) kit.Node {
		e.Helper()
		pod := c.MustPods()[ordinal]
		e.Delete("Pod", pod.Name)
		c.AwaitReplaced(pod)
		e.Eventually("the new pod answers", func() error { _, err := c.Nodes(); return err })
		return c.MustNodes()[ordinal]
	}
	operator.Stop()

	e.Step("the replica restarts and follows nobody, and the primary takes another write and restarts")
	firstDate := volumeDate(e, restart(stale.Ordinal()))
	e.Must(last.Do("SET", "late", "write").Err())
	last = restart(last.Ordinal())

	e.Step("the replica saves its old data again as it restarts once more")
	stale = restart(stale.Ordinal())
	e.Equal("the date of its volume", volumeDate(e, stale), firstDate)

	e.Step("both snapshots have kept their history, and the primary's offset is ahead")
	history := func(node kit.Node) (id string, offset int64) {
		e.Helper()
		info, err := node.Fields("INFO", "replication")
		offset, offsetErr := node.Number("replication", "master_repl_offset")
		e.Must(errors.Join(err, offsetErr))
		return info["master_replid"], offset
	}
	lastID, lastOffset := history(last)
	staleID, staleOffset := history(stale)
	e.Equal("the replica's history", staleID, lastID)
	e.Equal("the primary is ahead", lastOffset > staleOffset, true)

	operator.Start()
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).Name, last.Name)
	early.ExpectIntact()
	e.Equal("the late write", c.Primary(0).Do("GET", "late").Val(), "write")

	e.Step("a volume's date moves on again once its server has followed a primary")
	operator.Stop()
	secondDate := volumeDate(e, restart(stale.Ordinal()))
	e.Equal("the date is the first one still", secondDate == firstDate, false)

	e.Step("the replica saves its old data again, catches up with no full sync, and crashes before it saves")
	restart(stale.Ordinal())
	operator.Start()
	c.AwaitHealed()
	c.Crash(c.Replica(0).Pod)
	e.Equal("the date of its volume", volumeDate(e, stale), secondDate)
}

// volumeDate is the name of the user by which the start script tells the operator how new a volume's data is.
func volumeDate(e *kit.Case, node kit.Node) string {
	e.Helper()
	return e.Kubectl("exec", node.Name, "--", "grep", "-o", "_volume-[0-9]*", "/run/valkey-config/valkey.conf")
}

func TestCutOffPrimaryIsReplacedAndThenDemoted(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	e.OwnOperator(onFirstMachine)
	c := issued(e, kit.Valkey, `replicas: 1, `+offFirstMachine)
	keys, confirmed := c.FillMixed(200, 0), c.LoadWith(c.Target(), confirmedWrites)

	unguarded := cutOffPrimary(e, c, func() { clientOf(e, c.Target()) })
	e.Equal("the client beside the primary lost writes", unguarded.Lost > 0, true)

	c.Patch(`{failover: {minReplicas: 1}}`)
	c.AwaitSettled()
	// The heir has no replica until the old primary is back, so it takes no write either.
	guarded := cutOffPrimary(e, c, func() {})
	e.Contains("that client's errors", fmt.Sprint(guarded.ErrorSamples), "NOREPLICAS")
	e.Equal("it lost fewer writes", guarded.Lost < unguarded.Lost, true)

	e.Logf("a partition of %s at %d writes a second cost %d acknowledged writes, and %d with minReplicas: 1",
		partitionTime, load.DefaultRate, unguarded.Lost, guarded.Lost)
	keys.ExpectIntact()
	confirmed.AwaitWrites()
	confirmed.ExpectNoLoss()
}

// partitionTime is too short for Kubernetes to give up the machine, so the old primary runs on.
const partitionTime = 25 * time.Second

// cutOffPrimary cuts off the primary's machine, calls replaced once the heir leads, and connects the machine again.
// It gives the report of a client on that machine, which kept its connection.
func cutOffPrimary(e *kit.Case, c *kit.Cluster, replaced func()) load.Report {
	e.Helper()
	s := succession{c, c.Primary(0), c.Replica(0)}
	machine := s.old.Spec.NodeName
	e.Must(kit.Same("both pods share a node", machine == s.heir.Spec.NodeName, false))
	beside, idle := c.LoadOn(machine, load.Options{}), s.old.Client()
	defer idle.Close()
	connection, err := idle.ClientID(e.Context()).Result()
	e.Must(err)

	e.Step("%s is cut off, with %s and one of its clients", machine, s.old.Name)
	func() {
		defer reconnectMachine(e, machine)
		e.Must(kit.RunLab("node-down", machine))
		over := time.After(partitionTime)
		e.Eventually("the heir leads", func() error { return errors.Join(s.promoted(), s.routed()) })
		e.Step("%s leads", s.heir.Name)
		replaced()
		<-over
	}()

	e.Step("the same server follows its heir, and has closed its connections")
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, s.heir.ID)
	e.Equal("the replica", c.Replica(0).ID, s.old.ID)
	e.Equal("the idle connection is still open", idle.ClientID(e.Context()).Val() == connection, false)
	beside.AwaitWrites()
	report := beside.Finish()
	e.Must(kit.Same("the error in reading back", report.ReadBackError, ""))
	return report
}

package e2e

import (
	"strings"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

func TestEventsTellARotationOnce(t *testing.T) {
	e := kit.New(t)
	ca := kit.NewCA("old root")
	leaf := ca.Leaf(e.Names("c"))
	e.Secret("tls", leaf.Data())
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, existingSecret: tls, rotation: {clientTrustDelay: 1h}}}`)
	c.AwaitServing(leaf)
	told := len(described(e, c))
	expectStory := func(story ...[2]string) {
		e.Helper()
		all := described(e, c)
		expectEvents(e, all[told:], story)
		told = len(all)
	}

	e.Step("a new CA, by restarts")
	primary, replica := c.Primary(0).Name, c.Replica(0).Name
	ca = kit.NewCA("new root")
	leaf = ca.Leaf(e.Names("c"))
	e.Secret("tls", leaf.Data())
	c.AwaitPhase("AwaitingClients")
	c.Patch(`{tls: {rotation: {clientTrustDelay: 0s}}}`)
	c.AwaitTrust(ca)
	c.AwaitServing(leaf)
	expectStory(
		[2]string{"AddingTrust", "new root"},
		[2]string{"AwaitingClients", c.Object("ca")},
		[2]string{"ReplacingLeaves", leaf.Fingerprint()[:16]},
		[2]string{"Restarting", replica},
		[2]string{"FailingOver", "Promoting " + replica},
		[2]string{"Restarting", primary},
		[2]string{"RotationComplete", "2 of 2"},
		[2]string{"RetiringTrust", "old root"})

	e.Step("a new leaf, by reload")
	primary, replica = replica, primary
	c.Patch(`{tls: {rotation: {strategy: Reload}}}`)
	c.AwaitSettled()
	leaf = ca.Leaf(e.Names("c"))
	e.Secret("tls", leaf.Data())
	c.AwaitServing(leaf)
	expectStory(
		[2]string{"ReplacingLeaves", leaf.Fingerprint()[:16]},
		[2]string{"Reloading", "replica " + replica},
		[2]string{"Reloading", "primary " + primary},
		[2]string{"RotationComplete", "2 of 2"})

	e.Step("a failover by hand is news, as the operator's own was not")
	c.Failover(0)
	c.Wake()
	c.AwaitEvent("Warning/FailedOver")
	c.AwaitSettled()
	expectStory([2]string{"Warning/FailedOver", replica + " took over from " + primary})
}

// described gives the lines of the table of events in `kubectl describe`.
// It leaves out the warning of an old Valkey, which depends on the images at hand, and wants that one told only once.
func described(e *kit.Case, c *kit.Cluster) (events []string) {
	_, table, _ := strings.Cut(e.Kubectl("describe", "valkeycluster", c.Name), "\nEvents:")
	warned := false
	for line := range strings.Lines(table) {
		if line = strings.Join(strings.Fields(line), " "); strings.HasPrefix(line, "Warning ValkeyVulnerable ") {
			e.Equal("ValkeyVulnerable is repeated", warned || strings.Contains(line, " (x"), false)
			warned = true
		} else if strings.HasPrefix(line, "Normal ") || strings.HasPrefix(line, "Warning ") {
			events = append(events, line)
		}
	}
	return events
}

// expectEvents wants exactly these, in order: each a reason, such as "Restarting" or "Warning/FailedOver",
// and a part of its message.
func expectEvents(e *kit.Case, events []string, story [][2]string) {
	e.Helper()
	matches := len(events) == len(story)
	for i := 0; matches && i < len(story); i++ {
		head := "Normal " + story[i][0]
		if reason, warning := strings.CutPrefix(story[i][0], "Warning/"); warning {
			head = "Warning " + reason
		}
		// kubectl shows a repeated event as "(x2 over 5s)".
		matches = strings.HasPrefix(events[i], head+" ") && strings.Contains(events[i], story[i][1]) &&
			!strings.Contains(events[i], " (x")
	}
	if !matches {
		e.Errorf("the events are:\n%s\nwant: %s", strings.Join(events, "\n"), story)
	}
}

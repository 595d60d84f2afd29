package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

// On a lab with LAB_IP_FAMILY=ipv6 or LAB_DOMAIN, this is also the case for those.
func TestArbitraryUserOnAReadOnlyRoot(t *testing.T) {
	e := kit.NewSlow(t)
	const user = "1000680000"
	e.OwnOperator("podSecurityContext.runAsUser=" + user)
	c := issuedCluster(e, `shards: 1, replicas: 1, podSecurityContext: {runAsUser: `+user+`, runAsGroup: 0}`)
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()

	primary := c.Primary(0)
	e.Step("the primary is at %s", primary.Status.PodIP)
	e.Equal("fsGroup", primary.Spec.SecurityContext.FSGroup, (*int64)(nil))
	inside := strings.Fields(e.Kubectl("exec", primary.Name, "--", "sh", "-c", `id -u; awk '$2 == "/" { print substr($4, 1, 2) }' /proc/mounts`))
	e.Equal("the user, and the mode of the root", inside, []string{user, "ro"})
	e.Contains("a replica's redirect", c.Replica(0).Do("SET", "a", "b").Err().Error(), "MOVED", c.Host(primary.Name)+":6379")

	c.AwaitServing(c.Renew())
	c.Relink()
	e.Must(record.OrderedRoll())
	c.Patch(`{shards: 2}`)
	c.AwaitSettled()
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestAPIServerAwayInMidRotation(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	c := issuedCluster(e, `shards: 1, replicas: 1`)
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()
	primary := c.Primary(0)
	leaf := c.Renew()
	record.AwaitRestarts(1)

	e.Step("the API server is away for a minute")
	func() {
		defer func() { e.Must(kit.RunLab("apiserver", "start")) }()
		e.Must(kit.RunLab("apiserver", "stop"))
		e.Consistently(time.Minute, "the primary serves", func() error { return primary.Do("PING").Err() })
		writes.AwaitWrites()
	}()

	c.AwaitServing(leaf)
	c.Relink()
	// Kubernetes may take its nodes for lost after the outage, and then empties every Service for a moment.
	e.Must(errors.Join(record.AtMostOneRestartEach(), record.AlwaysReady("NoEndpoints")))
	keys.ExpectIntact()
	writes.ExpectClean()
}

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

// awaitCause waits until Degraded gives the cause of a fault, logs how long that took, and checks that the plugin's list
// shows the same.
func awaitCause(e *kit.Case, c *kit.Cluster, began time.Time, reason string, messageParts ...string) kit.Status {
	e.Helper()
	status := c.AwaitCondition("Degraded=True/"+reason, messageParts...)
	e.Step("%s showed after %s", reason, status.Seen.Sub(began).Round(100*time.Millisecond))
	e.Contains("the NOTE in the plugin's list", onlyRow(e, plugin(e, 1, "status"))["NOTE"], append(messageParts, reason)...)
	return status
}

// awaitMended waits until the fault has left status, and a client can write.
func awaitMended(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	c.AwaitCondition("Degraded=False")
	e.Equal("Degraded once it has settled", c.AwaitSettled().Has("Degraded=False"), true)
	e.Eventually("a client can write", func() error { return kit.Write(c.Target()) })
}

func TestAQuotaThatRefusesThePodsIsQuoted(t *testing.T) {
	e := kit.New(t)
	allowPods := forbidNewPods(e)

	began := time.Now()
	c := e.Cluster("c", `{shards: 1}`)
	awaitCause(e, c, began, "PodRefused", c.Object("0-0"), "exceeded quota: no-pods")
	e.Equal("REASON", onlyRow(e, e.Kubectl("get", "vkc", "-o", "wide"))["REASON"], "PodRefused")

	e.Step("the quota is lifted")
	allowPods()
	awaitMended(e, c)
}

func TestAQuotaThatRefusesTheTemporaryReplicaHoldsNoRenewal(t *testing.T) {
	e := kit.NewSlow(t)
	c := issuedCluster(e, `shards: 1`)
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()
	allowPods := forbidNewPods(e)

	e.Step("a restart needs room for one more pod")
	began := time.Now()
	e.Kubectl("annotate", "vkc", c.Name, "valkey.io/restart-requested=1")
	awaitCause(e, c, began, "PodRefused", "temporary replica", "exceeded quota: no-pods")

	e.Step("a renewal does not wait for that")
	leaf := c.Renew()
	c.AwaitEvent("ReloadedInPlace")
	c.Await("serves the renewal", func(s kit.Status) bool { return s.TLS.Served.Fingerprint == leaf.Fingerprint() })
	e.Must(errors.Join(c.Serves(leaf), record.NoRestart()))

	e.Step("the quota is lifted, and the restart goes ahead")
	allowPods()
	record.AwaitRestarts(1)
	awaitMended(e, c)
	e.Must(errors.Join(c.Serves(leaf), record.AtMostOneRestartEach(), record.AlwaysReady()))
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestAMissingStorageClassCanBeMended(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	withClass := func(class string) string {
		return `{shards: 1, replicas: 1, persistence: {size: 1Gi, storageClassName: ` + class + `}}`
	}

	began := time.Now()
	c := e.Cluster("c", withClass("standrad"))
	status := awaitCause(e, c, began, "VolumeUnbound", `"standrad" not found`, "storageClassName")
	e.Equal("boundVolumes", status.BoundVolumes, 0)

	e.Step("the name is corrected")
	c.Patch(withClass("standard"))
	awaitMended(e, c)
	e.Equal("boundVolumes", c.Status().BoundVolumes, 2)
	var classes []string
	for _, claim := range e.List("PersistentVolumeClaim") {
		classes = append(classes, claim.Field("spec.storageClassName"))
	}
	e.Equal("the classes of the claims", classes, []string{"standard", "standard"})
}

// Nothing in Kubernetes changes with these faults, so the operator finds each on its regular round.
func TestAPrimaryThatRefusesWritesIsDegraded(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, persistence: {size: 1Gi},
		config: {save: "1 1", maxmemory: 16mb, maxmemory-policy: noeviction}}`)
	c.AwaitSettled()
	keys, primary, record := c.Fill(200, 0), c.Primary(0), c.Record()
	refuses := func(text string) error {
		if err := primary.Do("SET", "probe", "probe").Err(); !strings.Contains(fmt.Sprint(err), text) {
			return fmt.Errorf("a write gives %v, want %s", err, text)
		}
		return nil
	}

	e.Step("snapshots fail, since a folder has taken the file's name")
	e.Kubectl("exec", primary.Name, "--", "sh", "-c", "until mkdir /data/dump.rdb; do rm /data/dump.rdb; done")
	e.Eventually("writes are refused", func() error { return refuses("MISCONF") })
	awaitCause(e, c, time.Now(), "WritesRefused", primary.Name, "MISCONF")
	e.Kubectl("exec", primary.Name, "--", "rm", "-r", "/data/dump.rdb")
	awaitMended(e, c)

	e.Step("memory is full, and no key may be evicted")
	e.Must(primary.Do("SETRANGE", "large", 20<<20, ".").Err())
	e.Must(refuses("OOM"))
	awaitCause(e, c, time.Now(), "WritesRefused", primary.Name, "maxmemory")
	c.Patch(`{config: {maxmemory: 128mb}}`)
	awaitMended(e, c)

	e.Must(record.NoRestart())
	keys.ExpectIntact()
}

func TestAPrimaryAtMaxclientsIsNotReady(t *testing.T) {
	t.Parallel()
	// A full server turns a client away before any handshake, so the refusal looks different under TLS.
	for mode, tls := range map[string]string{"plaintext": `{enabled: false}`, "TLS": `{enabled: true, existingSecret: tls}`} {
		t.Run(mode, func(t *testing.T) {
			e := kit.NewSlow(t)
			toSecret(e, "root")()
			c := e.Cluster("c", `{shards: 1, config: {maxclients: "20"}, tls: `+tls+`}`)
			c.AwaitSettled()
			primary, record := c.Primary(0), c.Record()

			e.Step("every connection is taken")
			release := takeEveryConnection(e, primary)
			awaitCause(e, c, time.Now(), "ClientsRefused", primary.Name, "maxclients")
			e.Equal("a client gets in", kit.Write(c.Target()) == nil, false)

			e.Step("the refusal races with a reset, and yet each look gives the same cause")
			first := len(c.History()) - 1
			e.Consistently(5*time.Second, "the cause stays", func() error {
				c.Wake()
				for _, status := range c.History()[first:] {
					if !status.Has("Ready=False/ClientsRefused") || !status.Has("Degraded=True/ClientsRefused") {
						return errors.New(status.String())
					}
				}
				return nil
			})

			e.Step("the connections are closed")
			release()
			awaitMended(e, c)
			e.Must(record.NoRestart())
		})
	}
}

func TestASyncThatOutrunsItsBufferIsNamed(t *testing.T) {
	e := kit.NewSlow(t)
	// Valkey takes no limit below the size of the backlog.
	c := e.Cluster("c", `{shards: 1, replicas: 1, config: {client-output-buffer-limit: replica 1mb 0 0, repl-backlog-size: 64kb}}`)
	c.AwaitSettled()
	keys, primary, replica := c.Fill(200, 0), c.Primary(0), c.Replica(0)

	e.Step("a new replica needs four seconds for its sync, and writes fill the buffer in one")
	e.Must(primary.Do("CONFIG", "SET", "rdb-key-save-delay", 20_000).Err())
	client, value := primary.Client(), strings.Repeat(".", 32<<10)
	defer client.Close()
	stopWriting := e.Throughout("the primary takes writes", func() error { return client.Set(e.Context(), "hot", value, 0).Err() })
	began := time.Now()
	e.Delete("Pod", replica.Name)
	awaitCause(e, c, began, "SyncOutrun", "client-output-buffer-limit")

	e.Step("with a higher limit the sync ends, under the same writes")
	c.Patch(`{config: {client-output-buffer-limit: replica 256mb 0 0}}`)
	awaitMended(e, c)
	e.Must(stopWriting())
	e.Equal("the primary", c.Primary(0).ID, primary.ID)
	keys.ExpectIntact()
}

package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

// keptAsleep gives the uid of each object that hibernation keeps.
func keptAsleep(e *kit.Case) map[string]string {
	kept := map[string]string{}
	for _, kind := range []string{"PersistentVolumeClaim", "Secret", "ConfigMap", "Service", "Certificate"} {
		for _, object := range e.List(kind) {
			kept[kind+"/"+object.GetName()] = string(object.GetUID())
		}
	}
	return kept
}

func awaitHibernated(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	c.Await("is hibernated", func(s kit.Status) bool {
		return s.State == "Hibernated" && s.Has("Ready=False/Hibernated") && s.Has("Progressing=False") && s.Has("Degraded=False")
	})
	pods, err := c.AllPods()
	e.Must(errors.Join(err, kit.Same("the number of pods", len(pods), 0)))
}

func hibernate(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	e.Step("it hibernates")
	before := keptAsleep(e)
	c.Patch(`{hibernate: true}`)
	awaitHibernated(e, c)
	e.Equal("what is kept", keptAsleep(e), before)
}

func expectNeverDataLost(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	for _, status := range c.History() {
		e.Must(kit.Same("status claims that data was lost", status.Has("Degraded/DataLost"), false))
	}
}

func TestHibernationOfAValkey(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	for kind, size := range map[string]string{kit.Valkey: "replicas: 1", kit.ValkeyPool: "shards: 1", kit.ValkeyCluster: "shards: 1"} {
		e.Contains("the verdict on a "+kind, fmt.Sprint(e.AdmitKind(kind, "c", `{hibernate: true, `+size+`}`)), "is invalid", "persistence")
	}
	bucket := e.Bucket()
	e.Issuer("ca", kit.NewCA("root"))
	c := backedUp(e, bucket, kit.Valkey, `replicas: 1, tls: {enabled: true, issuerRef: {name: ca}}, `+onAVolume)
	c.Switchover()
	data, record := c.FillEveryType(), c.Record()
	awaitMetric(e, c, "hibernated", 0)

	e.Step("it waits for a backup")
	held, backup := bucket.Hold("PUT", ".rdb"), c.Backup("last")
	held.Await()
	c.Patch(`{hibernate: true}`)
	c.AwaitCondition("Progressing=True")
	e.Consistently(2*time.Second, "no pod stops", record.NoRestart)
	held.End()
	expectWhole(e, bucket, c, backup, data)
	awaitHibernated(e, c)
	awaitMetric(e, c, "hibernated", 1)
	c.Backup("asleep").Await("Failed", "hibernated")

	e.Step("it wakes with a certificate that was renewed meanwhile")
	leaf := c.Renew()
	c.Patch(`{hibernate: false}`)
	c.AwaitServing(leaf)
	c.ExpectContents(data)
	awaitMetric(e, c, "hibernated", 0)

	e.Step("no write is lost that is acknowledged while it stops")
	writes := c.Load()
	hibernate(e, c)
	c.Patch(`{hibernate: null}`)
	c.AwaitSettled()
	writes.AwaitWrites()
	writes.ExpectNoLoss()
	expectNeverDataLost(e, c)
}

func TestHibernationOutlastsTheCAAndTheCertificate(t *testing.T) {
	kit.LabOnly(t)
	kit.Slow(t)
	t.Parallel()
	for name, subject := range map[string]struct {
		kind, fields string
		names        func(*kit.Case) []string
	}{
		"Cluster":  {kit.ValkeyCluster, `shards: 2, replicas: 1`, func(e *kit.Case) []string { return e.Names("c") }},
		"Pool":     {kit.ValkeyPool, `shards: 2, replicas: 0`, func(e *kit.Case) []string { return e.PoolNames("c", 2) }},
		"Sentinel": {kit.Valkey, `replicas: 1, sentinel: {}`, func(e *kit.Case) []string { return e.SentinelNames("c") }},
	} {
		t.Run(name, func(t *testing.T) {
			e := kit.New(t)
			put := func(ca *kit.Cert, options ...kit.CertOption) *kit.Cert {
				leaf := ca.Leaf(subject.names(e), options...)
				e.Secret("tls", leaf.Data())
				return leaf
			}
			leaf := put(kit.NewCA("old"))
			c := e.MakeWithAdmin(subject.kind, "c", subject.fields+`, `+onAVolume+`,
				tls: {enabled: true, existingSecret: tls, rotation: {strategy: Reload, clientTrustDelay: 0s, retireAfter: 0s}}`)
			c.AwaitServing(leaf)
			data := c.FillEveryType()
			hibernate(e, c)

			e.Step("the CA changes, and clients learn of it before the nodes wake")
			ca := kit.NewCA("new")
			leaf = put(ca)
			awaitPublished(e, c, ca)
			c.Patch(`{hibernate: false}`)
			c.AwaitServing(leaf)
			c.AwaitTrust(ca)
			c.ExpectContents(data)

			expiring := put(ca, kit.Valid(-time.Minute, lastMinute/2))
			c.AwaitServing(expiring)
			hibernate(e, c)
			e.Step("the certificate expires, and no pod starts with it")
			time.Sleep(time.Until(expiring.NotAfter.Add(time.Second)))
			c.Patch(`{hibernate: false}`)
			c.AwaitCondition("Progressing/AwaitingCertificate")
			e.Consistently(2*time.Second, "no pod starts", func() error { return kit.Same("their number", len(e.List("Pod")), 0) })
			c.AwaitServing(put(ca))
			c.Relink()
			c.ExpectContents(data)
			expectNeverDataLost(e, c)
		})
	}
}

package e2e

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

// onBothVersions plays a slow story on Valkey 9.0 and 9.1, and gives it the fields of a resource with Sentinels.
func onBothVersions(t *testing.T, story func(e *kit.Case, fields string)) {
	kit.LabOnly(t)
	kit.Slow(t)
	t.Parallel()
	for version, image := range map[string]string{"9.0": olderValkey, "9.1": newerValkey} {
		t.Run(version, func(t *testing.T) { story(kit.New(t), fmt.Sprintf(`%s, image: %q`, withSentinels, image)) })
	}
}

func TestSentinelsThroughTheTLSLifecycle(t *testing.T) {
	onBothVersions(t, sentinelsThroughTheTLSLifecycle)
}

func sentinelsThroughTheTLSLifecycle(e *kit.Case, fields string) {
	operator := e.OwnOperator()
	first, second, third := kit.NewCA("first"), kit.NewCA("second"), kit.NewCA("third")
	e.Issuer("ca", first)
	c := withAdminAnd(e, kit.Valkey, certifiedApp, fields+`, tls: {enabled: true, issuerRef: {name: ca}}`)
	c.Present("app")
	c.AwaitServing(c.AwaitIssued(nil))
	keys, writes := c.Fill(200, 0), loadBoth(e, c, kit.Reconnecting)
	record, kept, quorum := c.Record(), c.KeepSentinels(), c.QuorumHolds()

	e.Step("a renewal")
	leaf := renewWithSentinels(e, c)

	e.Step("mutual TLS: a Sentinel wants a certificate, and takes none for a login")
	e.Must(c.Admits(nil))
	c.Patch(`{tls: {requireClientCertificate: true}}`)
	awaitMode(e, c, "mTLS")
	ofFirst := first.Client("default").Pair()
	e.Must(errors.Join(c.Refuses(nil), c.Refuses(second.Client("app").Pair()), c.Admits(ofFirst)))
	for _, sentinel := range c.MustSentinels() {
		e.Contains("the answer to a certificate alone", fmt.Sprint(sentinel.DoAs(c.WithCertificate(ofFirst), "SENTINEL", "MASTERS").Err()), "NOAUTH")
	}

	e.Step("a change of CA")
	ofSecond := second.Client("app").Pair()
	leaf = changeCA(e, c, leaf, func() *kit.Cert { e.Issuer("ca", second); return c.AwaitIssued(leaf) }, func(phase string) {
		if phase == "AwaitingClients" {
			// The phase before has waited for the Sentinels.
			e.Must(errors.Join(c.Admits(ofFirst), c.Admits(ofSecond)))
		}
	})
	e.Must(errors.Join(c.Refuses(ofFirst), c.Admits(ofSecond)))
	awaitSentinelsShown(e, c, leaf)

	e.Step("internalCA is turned on, and the server's root admits nobody")
	c.Patch(`{tls: {` + managedCA + `, rotation: {clientTrustDelay: 1h}}}`)
	internal := e.AwaitIssued(c.Object("internal-ca"), nil)
	c.AwaitCondition("Progressing=True/AwaitingClients")
	e.Must(c.Admits(awaitAppUnder(e, internal)))
	c.Patch(releaseClients)
	c.AwaitClientRoots(internal)
	e.Must(c.Refuses(ofSecond))
	e.Eventually("the certificate is for servers only", func() error {
		leaf = c.AwaitIssued(nil)
		return kit.Same("its usages", leaf.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth})
	})
	c.AwaitServing(leaf)
	c.Relink()

	e.Step("both CAs change at once")
	changeBothCAs(e, c, leaf, func() { e.Issuer("ca", third) })
	e.Must(errors.Join(quorum(), kept(), record.NoRestart(), record.AlwaysReady("SwitchingTransport"), c.Refuses(third.Client("app").Pair())))
	writes.expectClean()

	e.Step("after all that, they fail over with no operator")
	failOverAlone(e, operator, c, 0)
	keys.ExpectIntact()
}

func TestSentinelsRecoverFromExpiry(t *testing.T) { onBothVersions(t, sentinelsRecoverFromExpiry) }

func sentinelsRecoverFromExpiry(e *kit.Case, fields string) {
	operator := e.OwnOperator()
	ca := kit.NewCA("root")
	put := func(options ...kit.CertOption) *kit.Cert {
		leaf := ca.Leaf(e.SentinelNames("c"), options...)
		e.Secret("tls", leaf.Data())
		return leaf
	}
	put()
	c := e.MakeWithAdmin(kit.Valkey, "c", fields+`, tls: {enabled: true, existingSecret: tls, requireClientCertificate: true}`)
	c.ClientCert = ca.Client("app").Pair()
	c.AwaitSettled()
	keys, record, kept := c.Fill(200, 0), c.Record(), c.KeepSentinels()

	e.Step("the certificate expires while no operator runs")
	expiring := put(kit.Valid(-time.Minute, lastMinute))
	c.AwaitServing(expiring)
	writes := c.LoadWith(c.SentinelTarget(), confirmedWrites)
	operator.Stop()
	var open []*redis.Client
	for _, node := range c.MustNodes() {
		client := node.Client()
		defer client.Close()
		e.Must(client.Ping(e.Context()).Err())
		open = append(open, client)
	}
	time.Sleep(time.Until(expiring.NotAfter.Add(time.Second)))

	e.Step("the Sentinels' links break, and cannot be made again")
	for _, client := range open {
		for _, kind := range []string{"normal", "pubsub"} {
			e.Must(client.Do(e.Context(), "CLIENT", "KILL", "TYPE", kind).Err())
		}
	}
	e.Eventually("they call the primary down", func() error {
		entry, err := c.MustSentinels()[0].Entry(0)
		return errors.Join(err, kit.Same("s_down is in "+entry["flags"], strings.Contains(entry["flags"], "s_down"), true))
	})

	fresh := put()
	operator.Start()
	c.AwaitServing(fresh)
	c.Relink()
	awaitSentinelsShown(e, c, fresh)
	e.Must(errors.Join(kept(), record.NoRestart()))
	keys.ExpectIntact()
	writes.AwaitWrites()
	writes.ExpectNoLoss()
}

func TestSentinelsKeepAQuorumThroughEvictionsAndAnUpgrade(t *testing.T) {
	e := kit.NewSlow(t)
	c := issued(e, kit.Valkey, withSentinels+`, image: "`+olderValkey+`"`)
	keys, writes, record, quorum := c.Fill(200, 0), loadBoth(e, c, kit.Reconnecting), c.Record(), c.QuorumHolds()
	sentinels := c.MustSentinels()

	e.Step("one Sentinel may go, and no other until it is back")
	allow := forbidNewPods(e)
	e.Eventually("the budget allows it", func() error { return kit.Evict(sentinels[0].Pod) })
	e.Consistently(5*time.Second, "the budget refuses", func() error {
		return kit.Same("refused", apierrors.IsTooManyRequests(kit.Evict(sentinels[1].Pod, meta.DryRunAll)), true)
	})
	allow()

	e.Step("drains want the other two and the primary at once, in the middle of a renewal")
	leaf := c.Renew()
	primary := c.Primary(0)
	left := []core.Pod{sentinels[1].Pod, sentinels[2].Pod, primary.Pod}
	e.Eventually("all are evicted", func() error {
		left = slices.DeleteFunc(left, func(pod core.Pod) bool { return kit.Evict(pod) == nil })
		return kit.Same("the number of pods that are left", len(left), 0)
	})
	c.AwaitReplaced(sentinels[1].Pod, sentinels[2].Pod, primary.Pod)
	c.AwaitHealed()
	c.AwaitServing(leaf)

	e.Step("a new image replaces every pod")
	c.Patch(`{image: "` + newerValkey + `"}`)
	c.Await("runs the new version", func(s kit.Status) bool { return s.Version == "9.1.0" && s.Settled() })
	for _, sentinel := range c.AwaitHealed().Sentinel.Nodes {
		e.Equal("the version of "+sentinel.Pod, sentinel.Version, "9.1.0")
	}
	for _, sentinel := range c.MustSentinels() {
		e.Equal("the image of "+sentinel.Name, sentinel.Spec.Containers[0].Image, newerValkey)
	}
	c.Relink()
	keys.ExpectIntact()
	writes.expectClean()
	e.Must(errors.Join(quorum(), record.AlwaysReady()))
}

func TestTLSIsSwitchedOnlyWithoutSentinels(t *testing.T) {
	e := kit.NewSlow(t)
	leaf := kit.NewCA("root").Leaf(e.SentinelNames("c"))
	e.Secret("tls", leaf.Data())
	const secure = `tls: {enabled: true, existingSecret: tls}`
	c := e.Valkey("c", `{`+withSentinels+`}`)
	c.AwaitSettled()
	keys, writes := c.FillMixed(200, 0), c.Load()
	expectRefused := func(tls string) {
		e.Helper()
		e.Contains("the verdict on "+tls, fmt.Sprint(e.AdmitKind(c.Kind, c.Name, `{`+withSentinels+`, `+tls+`}`)),
			"remove spec.sentinel, make the change, and add it again")
	}
	expectRefused(secure)

	e.Step("one edit removes the Sentinels and turns TLS on")
	c.Patch(`{sentinel: null, ` + secure + `}`)
	awaitMode(e, c, "TLS")
	writes.ExpectNoLoss()

	e.Step("one edit adds them and moves the port")
	c.Patch(`{sentinel: {}, tls: {port: 6380}}`)
	c.AwaitServing(leaf)
	c.Relink()
	clientOf(e, c.SentinelTarget())
	keys.ExpectIntact()
	expectRefused(`tls: {enabled: true, existingSecret: tls, port: 6381}`)
	expectRefused(`tls: {enabled: false, existingSecret: tls, port: 6380}`)
}

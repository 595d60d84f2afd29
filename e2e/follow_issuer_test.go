package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

const day = 24 * time.Hour

func TestFollowsTheIssuersCA(t *testing.T) {
	e := kit.New(t)
	ca := kit.NewCA("root")
	e.Issuer("ca", ca)
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, issuerRef: {name: ca}, rotation: {clientTrustDelay: 2s}}}`)
	leaf := c.AwaitIssued(nil)
	c.AwaitServing(leaf)
	writes := c.Load()
	staysAtRevision := func(want string) {
		e.Helper()
		e.Consistently(4*time.Second, "nothing more is issued", func() error {
			certificate := e.MustGet("Certificate", c.Object("tls"))
			return kit.Same("the revision", certificate.Field("status.revision"), want)
		})
	}
	reissuedUnder := func(ca *kit.Cert, revision string) {
		e.Helper()
		e.Issuer("ca", ca)
		leaf = c.AwaitIssued(leaf)
		e.Equal("the new leaf's CA", leaf.Root().Fingerprint(), ca.Fingerprint())
		awaitCurrent(c, leaf)
		staysAtRevision(revision)
	}

	e.Step("an edit that leaves the CA as it is reissues nothing")
	e.Patch("Secret", "ca-ca", `{metadata: {labels: {edited: "yes"}}}`)
	staysAtRevision("1")

	e.Step("the CA is renewed with its old key")
	record := c.Record()
	reissuedUnder(kit.NewCA("root", kit.WithKey(ca.Key), kit.Valid(-time.Hour, 700*day)), "2")
	c.AwaitEvent("ReissueRequested")
	e.Equal("it waited for clients", slices.Contains(record.Phases(), "AwaitingClients"), false)

	e.Step("the CA is replaced")
	reissuedUnder(kit.NewCA("next"), "3")

	e.Eventually("the throwaway requests are gone", func() error {
		return kit.Same("the number of CertificateRequests", len(e.List("CertificateRequest")), 1)
	})
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
	writes.ExpectClean()
}

// cert-manager signs a leaf that outlives its CA, and looks only at the leaf's dates.
func TestCANearItsExpiryIsNoticed(t *testing.T) {
	e := kit.NewSlow(t)
	ca := kit.NewCA("root", kit.Valid(-365*day, 2*time.Hour))
	e.Issuer("ca", ca)
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, issuerRef: {name: ca}}}`)
	c.AwaitEvent("ReissueRequested")
	status := c.AwaitCondition("TLSReady/ExpiringSoon", "root")
	e.Equal("notAfter", status.TLS.NotAfter.Unix(), ca.NotAfter.Unix())

	e.Step("a reissue cannot help yet, so it asks only once")
	awaitRevision := func(revision int) {
		c.Await("has settled", func(s kit.Status) bool { return s.Settled() && s.TLS.Revision == revision })
	}
	awaitRevision(2)
	e.Consistently(10*time.Second, "nothing more is issued", func() error { return kit.Same("the revision", c.Status().TLS.Revision, 2) })

	e.Step("renewing the CA mends it")
	writes, old := c.Load(), c.AwaitIssued(nil)
	e.Issuer("ca", kit.NewCA("root", kit.WithKey(ca.Key)))
	awaitCurrent(c, c.AwaitIssued(old))
	c.AwaitCondition("TLSReady=True/CertificateValid")
	writes.ExpectClean()
}

package e2e

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"slices"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

// The unit tests cover every form of a Secret. These follow a few of them to real nodes.

const reloadedPair = `{shards: 1, replicas: 1, tls: {enabled: true, existingSecret: tls, rotation: {strategy: Reload, clientTrustDelay: 1s}}}`

func TestSecretsAsPeopleMakeThem(t *testing.T) {
	e := kit.NewSlow(t)
	root, names := kit.NewCA("root"), e.Names("c")
	intermediate := root.Intermediate("intermediate")

	e.Step("one untidy file with everything in it, and a bundle with an expired root")
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	e.Must(err)
	leaf := intermediate.Leaf(names, kit.WithKey(rsaKey))
	untidy := slices.Concat([]byte("\ufeffBag Attributes\n"), bytes.TrimSpace(root.PEM()), intermediate.PEM(),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(rsaKey)}), bytes.TrimSpace(leaf.PEM()))
	untidy = bytes.ReplaceAll(untidy, []byte("\n"), []byte("\r\n"))
	expiredRoot := kit.NewCA("expired", kit.Valid(-2*day, -day))
	e.Secret("tls", kit.Data{"tls.crt": untidy, "tls.key": untidy, "ca.crt": append(expiredRoot.PEM(), root.PEM()...)})
	c := e.Cluster("c", reloadedPair)
	c.AwaitServing(leaf)
	writes, record := c.Load(), c.Record()

	e.Step("DER with a P-521 key, and the intermediate in the CA file")
	p521, err := ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	e.Must(err)
	sec1, err := x509.MarshalECPrivateKey(p521)
	e.Must(err)
	leaf = intermediate.Leaf(names, kit.WithKey(p521))
	e.Secret("tls", kit.Data{"tls.crt": leaf.Raw, "tls.key": sec1, "ca.crt": append(intermediate.PEM(), root.PEM()...)})
	awaitCurrent(c, leaf)

	e.Step("Ed25519")
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	e.Must(err)
	leaf = intermediate.Leaf(names, kit.WithKey(edKey))
	e.Secret("tls", leaf.Data())
	awaitCurrent(c, leaf)

	e.Step("what cannot be used is named")
	e.Secret("tls", with(leaf.Data(), "tls.key", pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: sec1})))
	awaitRefused(c, "EncryptedKey", "tls.key")
	e.Secret("tls", with(leaf.Data(), "tls.crt", []byte(base64.StdEncoding.EncodeToString(leaf.PEM()))))
	awaitRefused(c, "InvalidPEM", "tls.crt", "base64")

	e.Step("a self-signed CA:TRUE leaf, as from `openssl req -x509`")
	leaf = kit.NewCA("valkey", func(c *kit.Cert) { c.DNSNames, c.KeyUsage = names, 0 })
	e.Secret("tls", leaf.Data())
	awaitCurrent(c, leaf)
	writes.ExpectClean()

	e.Step("an X.509 v1 leaf, as from `openssl x509 -req`, which no client can verify by name")
	leaf = asVersion1(e, root.Leaf(nil))
	e.Secret("tls", leaf.Data())
	awaitCurrent(c, leaf)
	c.AwaitEvent("Warning/NamesMissing")
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
}

// asVersion1 signs the leaf again without its version and its extensions, which are the first and the last field.
func asVersion1(e *kit.Case, leaf *kit.Cert) *kit.Cert {
	var fields []asn1.RawValue
	_, err := asn1.Unmarshal(leaf.RawTBSCertificate, &fields)
	e.Must(err)
	body, err := asn1.Marshal(fields[1 : len(fields)-1])
	e.Must(err)
	digest := sha256.Sum256(body)
	signature, err := leaf.Parent.Key.Sign(rand.Reader, digest[:], crypto.SHA256)
	e.Must(err)
	der, err := asn1.Marshal([]any{asn1.RawValue{FullBytes: body}, fields[2], asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}})
	e.Must(err)
	leaf.Certificate, err = x509.ParseCertificate(der)
	e.Must(err)
	e.Equal("the version", leaf.Version, 1)
	return leaf
}

// As from a public CA: no root in the Secret, and a leaf for servers only.
func TestCABundleAndPeerSecret(t *testing.T) {
	e := kit.New(t)
	public, private := kit.NewCA("public").Intermediate("public intermediate"), kit.NewCA("private")
	put := func() *kit.Cert {
		leaf := public.Leaf(e.Names("c"), kit.Only(x509.ExtKeyUsageServerAuth))
		e.Secret("tls", kit.Data{"tls.crt": leaf.ChainPEM(), "tls.key": leaf.KeyPEM()})
		return leaf
	}
	leaf := put()
	c := e.Cluster("c", reloadedPair)
	c.AwaitCondition("TLSReady=False", "caBundle")

	e.ConfigMap("roots", map[string]string{"roots.pem": string(public.Root().PEM())})
	c.Patch(`{tls: {caBundle: {configMapName: roots, key: roots.pem}}}`)
	awaitRefused(c, "WrongKeyUsage", "peerSecret")
	expectNoPod(e, c)

	e.Secret("peer", private.Client("peer").Data())
	c.Patch(`{tls: {peerSecret: peer}}`)
	c.AwaitServing(leaf)
	c.Relink()
	writes, record := c.Load(), c.Record()

	e.Step("the leaf is renewed")
	leaf = put()
	c.AwaitServing(leaf)
	c.Relink()

	e.Step("the peers' certificate moves to another CA")
	peer := kit.NewCA("next private").Client("peer")
	e.Secret("peer", peer.Data())
	c.AwaitPhase("AddingTrust")
	c.CutLinks()
	c.AwaitPhase("Current")
	c.AwaitServing(leaf)
	c.Relink()
	for _, node := range c.MustNodes() {
		e.Contains("the peer certificate of "+node.Name,
			e.Kubectl("exec", node.Name, "-c", "server", "--", "cat", node.Config("tls-client-cert-file")), string(peer.PEM()))
	}

	e.Step("an edit of the bundle is noticed")
	extra := kit.NewCA("extra", kit.Valid(-time.Hour, 700*day))
	e.ConfigMap("roots", map[string]string{"roots.pem": string(append(public.Root().PEM(), extra.PEM()...))})
	awaitPublished(e, c, extra)
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
	writes.ExpectClean()
}

package kit

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"time"
)

// Cert is a certificate with its key. A root has no Parent.
type Cert struct {
	*x509.Certificate
	Key    crypto.Signer
	Parent *Cert
}

// CertOption edits a certificate before it is signed. By default it has a P-256 key, and lasts from an hour ago for a year.
type CertOption func(*Cert)

// Valid sets the dates, from now.
func Valid(from, until time.Duration) CertOption {
	return func(c *Cert) { c.NotBefore, c.NotAfter = time.Now().Add(from), time.Now().Add(until) }
}

// WithKey sets the key.
func WithKey(key crypto.Signer) CertOption { return func(c *Cert) { c.Key = key } }

// Only leaves one extended key usage.
func Only(usage x509.ExtKeyUsage) CertOption {
	return func(c *Cert) { c.ExtKeyUsage = []x509.ExtKeyUsage{usage} }
}

// NewCA makes a root.
func NewCA(name string, options ...CertOption) *Cert { return issue(nil, caTemplate(name), options) }

// Intermediate makes a CA under c.
func (c *Cert) Intermediate(name string, options ...CertOption) *Cert {
	return issue(c, caTemplate(name), options)
}

// Leaf makes a certificate for servers and clients. With a nil c it is self-signed.
func (c *Cert) Leaf(dnsNames []string, options ...CertOption) *Cert {
	return issue(c, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "valkey"},
		DNSNames:    dnsNames,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, options)
}

// Client makes a certificate for clients only.
func (c *Cert) Client(commonName string, options ...CertOption) *Cert {
	return issue(c, &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, options)
}

// Root is the top of c's chain.
func (c *Cert) Root() *Cert {
	if c.Parent == nil {
		return c
	}
	return c.Parent.Root()
}

// PEM is c alone.
func (c *Cert) PEM() []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}) }

// ChainPEM is c and its intermediates.
func (c *Cert) ChainPEM() []byte {
	if c.Parent == nil || c.Parent.Parent == nil {
		return c.PEM()
	}
	return append(c.PEM(), c.Parent.ChainPEM()...)
}

// KeyPEM is the key, as PKCS#8.
func (c *Cert) KeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(c.Key))})
}

// Data is a Secret as cert-manager writes one: tls.crt, tls.key and ca.crt.
func (c *Cert) Data() Data {
	return Data{"tls.crt": c.ChainPEM(), "tls.key": c.KeyPEM(), "ca.crt": c.Root().PEM()}
}

// Pair is c for a TLS client.
func (c *Cert) Pair() *tls.Certificate { return new(must(tls.X509KeyPair(c.ChainPEM(), c.KeyPEM()))) }

// Fingerprint is as in status.
func (c *Cert) Fingerprint() string { return Fingerprint(c.Certificate) }

// Fingerprint is the SHA-256 of a certificate, as in status.
func Fingerprint(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.Raw)
	return hex.EncodeToString(sum[:])
}

// ParseCerts gives the certificates of a PEM bundle, without keys.
func ParseCerts(bundle []byte) (certs []*Cert) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, &Cert{Certificate: certificate})
		}
	}
	return certs
}

func caTemplate(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign}
}

func issue(parent *Cert, template *x509.Certificate, options []CertOption) *Cert {
	template.BasicConstraintsValid = true
	c := &Cert{Certificate: template, Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), Parent: parent}
	Valid(-time.Hour, 365*24*time.Hour)(c)
	for _, option := range options {
		option(c)
	}
	signer := parent
	if signer == nil {
		signer = c
	}
	der := must(x509.CreateCertificate(rand.Reader, template, signer.Certificate, c.Key.Public(), signer.Key))
	c.Certificate = must(x509.ParseCertificate(der))
	return c
}

// must is for calls that fail only if the case itself is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

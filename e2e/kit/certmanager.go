package kit

import (
	"errors"
	"fmt"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
)

// Issuer makes a CA Issuer that signs with ca. Called again, it changes the CA in the Issuer's Secret.
func (e *Case) Issuer(name string, ca *Cert) {
	e.Helper()
	e.Secret(name+"-ca", ca.Data())
	e.Apply(fmt.Sprintf(`{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: %s}, spec: {ca: {secretName: %[1]s-ca}}}`, name))
}

// ClusterIssuer is Issuer for the whole cluster. It is named after the case's namespace, and that name is returned.
func (e *Case) ClusterIssuer(ca *Cert) string {
	e.Helper()
	e.secretIn(CertManagerNamespace, e.Namespace, ca.Data())
	e.Apply(fmt.Sprintf(`{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: %s}, spec: {ca: {secretName: %[1]s}}}`, e.Namespace))
	return e.Namespace
}

// AllowShortCertificates turns off cert-manager's webhook in the namespace, which refuses durations under an hour.
func (e *Case) AllowShortCertificates() {
	e.Helper()
	e.Patch("Namespace", e.Namespace, `{metadata: {labels: {cert-manager.io/disable-validation: "true"}}}`)
}

// Renew asks cert-manager to reissue a Certificate, as `cmctl renew` does.
func (e *Case) Renew(certificate string) {
	e.Helper()
	e.SetCondition("Certificate", certificate, "Issuing", "True", "ManuallyTriggered", nil)
}

// SetCondition writes a condition, and other fields of status, on an object of cert-manager.
func (e *Case) SetCondition(kind, name, condition, status, reason string, fields map[string]any) {
	e.Helper()
	e.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := e.Get(kind, name)
		if err != nil {
			return err
		}
		old, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
		conditions := []any{map[string]any{
			"type": condition, "status": status, "reason": reason, "message": "Set by the test",
			"lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
		}}
		for _, other := range old {
			if other.(map[string]any)["type"] != condition {
				conditions = append(conditions, other)
			}
		}
		err = unstructured.SetNestedSlice(object.Object, conditions, "status", "conditions")
		for field, value := range fields {
			err = errors.Join(err, unstructured.SetNestedField(object.Object, value, "status", field))
		}
		if err == nil {
			_, err = Resource(kind, e.Namespace).UpdateStatus(ctx, object.Unstructured, meta.UpdateOptions{})
		}
		return err
	}))
}

// AwaitIssued waits until a Secret holds another certificate than old, which may be nil.
// The result has no key, and its Parent is the Secret's ca.crt.
func (e *Case) AwaitIssued(secret string, old *Cert) (leaf *Cert) {
	e.Helper()
	e.Eventually("Secret "+secret+" has a new certificate", func() error {
		data, err := e.ReadSecret(secret)
		chain := ParseCerts(data["tls.crt"])
		if len(chain) == 0 || old != nil && chain[0].Equal(old.Certificate) {
			return errors.Join(err, errors.New("it has none"))
		}
		e.rememberSecrets(data)
		leaf = chain[0]
		if roots := ParseCerts(data["ca.crt"]); len(roots) > 0 {
			leaf.Parent = roots[0]
		}
		return nil
	})
	return leaf
}

// AwaitIssued waits until cert-manager has issued the cluster another certificate than old, which may be nil.
func (c *Cluster) AwaitIssued(old *Cert) *Cert {
	c.e.Helper()
	return c.e.AwaitIssued(c.Object("tls"), old)
}

// Renew has cert-manager reissue the cluster's certificate, and gives the new one. It does not wait for the nodes.
func (c *Cluster) Renew() *Cert {
	c.e.Helper()
	old := c.AwaitIssued(nil)
	c.e.Renew(c.Object("tls"))
	return c.AwaitIssued(old)
}

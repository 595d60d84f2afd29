package main

import (
	"os"
	"path/filepath"
	"testing"

	webhook "github.com/cert-manager/cert-manager/test/webhook"
	admission "k8s.io/api/admissionregistration/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
)

// serveWebhook starts the validating webhook and points the API server at it.
func serveWebhook(t *testing.T, client kubernetes.Interface, kubeconfig string) (stop func()) {
	// Left to itself the server makes a certificate that expires in an hour, and a lab can live longer.
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, "make the webhook's certificate", err)
	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	must(t, "write the certificate", os.WriteFile(certFile, chain, 0o600))
	must(t, "write the key", os.WriteFile(keyFile, key, 0o600))

	server, stop := webhook.StartWebhookServer(t,
		[]string{"--kubeconfig", kubeconfig, "--tls-cert-file", certFile, "--tls-private-key-file", keyFile})
	_, err = client.AdmissionregistrationV1().ValidatingWebhookConfigurations().
		Create(t.Context(), registration(server.URL+"/validate", chain), meta.CreateOptions{})
	must(t, "register the webhook", err)
	return stop
}

func registration(url string, roots []byte) *admission.ValidatingWebhookConfiguration {
	// cert-manager's usual opt-out. Tests use it for certificates that last less than an hour.
	optedIn := meta.LabelSelectorRequirement{
		Key:      "cert-manager.io/disable-validation",
		Operator: meta.LabelSelectorOpNotIn,
		Values:   []string{"true"},
	}
	writes := admission.RuleWithOperations{
		Operations: []admission.OperationType{admission.Create, admission.Update},
		Rule: admission.Rule{
			APIGroups:   []string{"cert-manager.io"},
			APIVersions: []string{"v1"},
			Resources:   []string{"certificates", "certificates/status", "issuers", "clusterissuers"},
		},
	}
	return &admission.ValidatingWebhookConfiguration{
		ObjectMeta: meta.ObjectMeta{Name: "cert-manager-webhook"},
		Webhooks: []admission.ValidatingWebhook{{
			Name:                    "webhook.cert-manager.io",
			AdmissionReviewVersions: []string{"v1"},
			ClientConfig:            admission.WebhookClientConfig{URL: &url, CABundle: roots},
			NamespaceSelector:       &meta.LabelSelector{MatchExpressions: []meta.LabelSelectorRequirement{optedIn}},
			Rules:                   []admission.RuleWithOperations{writes},
			SideEffects:             new(admission.SideEffectClassNone),
		}},
	}
}

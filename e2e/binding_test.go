package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	networking "k8s.io/api/networking/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"valkey-tls-operator/e2e/kit"
)

func TestBindingLabelsAndNetworkPolicy(t *testing.T) {
	e := kit.NewSlow(t)
	e.Issuer("ca", kit.NewCA("old"))
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, issuerRef: {name: ca}, port: 6380, rotation: {clientTrustDelay: 0s}},
		metadata: {labels: {team: shop}, annotations: {example.com/owner: shop}}, networkPolicy: {enabled: true}}`)
	first := c.AwaitIssued(nil)
	name := c.AwaitServing(first).Binding.Name
	record := c.Record()

	e.Step("the binding is all that a client needs")
	e.Equal("its type", e.MustGet("Secret", name).Field("type"), "servicebinding.io/redis")
	writeByBinding := func() error {
		binding, err := e.ReadSecret(name)
		target := c.PlainTarget()
		target.Address = fmt.Sprintf("%s:%s", binding["host"], binding["port"])
		if string(binding["ssl"]) == "true" {
			target.Roots = func(context.Context) ([]byte, error) { return binding["ca.crt"], nil }
		}
		return errors.Join(err, kit.Same("its entry type", string(binding["type"]), "redis"), kit.Write(target))
	}
	e.Eventually("a client can write", writeByBinding)

	e.Step("labels and annotations reach every object, and change with no restart")
	marked := map[string][]string{
		"Pod": {"0-0"}, "StatefulSet": {"0"}, "PodDisruptionBudget": {"0"}, "Service": {"client"}, "ConfigMap": {"ca"},
		"Certificate": {"tls"}, "Secret": {"tls", "serving", "operator", "binding"},
	}
	awaitMarked := func(label, annotation string) {
		e.Helper()
		e.Eventually("every object is marked", func() (err error) {
			for kind, names := range marked {
				for _, name := range names {
					object := e.MustGet(kind, c.Object(name))
					err = errors.Join(err,
						kit.Same("the label of "+kind+" "+name, object.GetLabels()["team"], label),
						kit.Same("the annotation of "+kind+" "+name, object.GetAnnotations()["example.com/owner"], annotation))
				}
			}
			return err
		})
	}
	awaitMarked("shop", "shop")
	c.Patch(`{metadata: {labels: {team: till}, annotations: {example.com/owner: till}}}`)
	awaitMarked("till", "till")
	c.Patch(`{metadata: null}`)
	// A running pod keeps the marks that it was made with.
	delete(marked, "Pod")
	awaitMarked("", "")

	e.Step("the binding follows a change of CA, and a mark that a replicator needs stays on the ConfigMap")
	e.Patch("ConfigMap", c.Object("ca"), `{metadata: {annotations: {example.com/replicate: "true"}}}`)
	e.Issuer("ca", kit.NewCA("new"))
	awaitCurrent(c, c.AwaitIssued(first))
	e.Must(writeByBinding())
	e.Equal("the mark", e.MustGet("ConfigMap", c.Object("ca")).GetAnnotations()["example.com/replicate"], "true")

	// The lab enforces no NetworkPolicy, so this reads the object.
	e.Step("anyone may reach the client port, and only the cluster's own pods any other")
	var policy, want networking.NetworkPolicy
	e.Must(e.MustGet("NetworkPolicy", "valkey-c").Into(&policy))
	const own = `{matchLabels: {valkey.io/cluster: c, app.kubernetes.io/managed-by: valkey-tls-operator}}`
	e.Must(yaml.UnmarshalStrict([]byte(`{podSelector: `+own+`, policyTypes: [Ingress],
		ingress: [{ports: [{port: 6380, protocol: TCP}]}, {from: [{podSelector: `+own+`}]}]}`), &want.Spec))
	e.Equal("the policy", policy.Spec, want.Spec)
	selected, err := kit.Kube.CoreV1().Pods(e.Namespace).List(e.Context(), meta.ListOptions{LabelSelector: meta.FormatLabelSelector(&policy.Spec.PodSelector)})
	e.Must(errors.Join(err, kit.Same("the number of pods that it selects", len(selected.Items), 1)))

	e.Step("in plaintext the binding says so")
	c.Patch(`{tls: {enabled: false}, networkPolicy: null}`)
	awaitMode(e, c, "Plaintext")
	e.AwaitGone("NetworkPolicy", "valkey-c")
	e.Eventually("a client can write", writeByBinding)
	e.Must(record.NoRestart())
}

package kit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"
)

// apiVersions lets a case name an object by its kind alone. Any other kind is taken to be in the core group.
var apiVersions = map[string]string{
	ValkeyCluster:                      "valkey.io/v1alpha1",
	Valkey:                             "valkey.io/v1alpha1",
	ValkeyPool:                         "valkey.io/v1alpha1",
	ValkeyNode:                         "valkey.io/v1alpha1",
	ValkeyBackup:                       "valkey.io/v1alpha1",
	"Job":                              "batch/v1",
	"MutatingWebhookConfiguration":     "admissionregistration.k8s.io/v1",
	"Certificate":                      "cert-manager.io/v1",
	"CertificateRequest":               "cert-manager.io/v1",
	"Issuer":                           "cert-manager.io/v1",
	"ClusterIssuer":                    "cert-manager.io/v1",
	"CustomResourceDefinition":         "apiextensions.k8s.io/v1",
	"Deployment":                       "apps/v1",
	"StatefulSet":                      "apps/v1",
	"EndpointSlice":                    "discovery.k8s.io/v1",
	"Gateway":                          "gateway.networking.k8s.io/v1",
	"TLSRoute":                         "gateway.networking.k8s.io/v1",
	"Lease":                            "coordination.k8s.io/v1",
	"NetworkPolicy":                    "networking.k8s.io/v1",
	"PodDisruptionBudget":              "policy/v1",
	"StorageClass":                     "storage.k8s.io/v1",
	"Role":                             "rbac.authorization.k8s.io/v1",
	"RoleBinding":                      "rbac.authorization.k8s.io/v1",
	"ValidatingAdmissionPolicy":        "admissionregistration.k8s.io/v1",
	"ValidatingAdmissionPolicyBinding": "admissionregistration.k8s.io/v1",
	"ClusterRole":                      "rbac.authorization.k8s.io/v1",
	"ClusterRoleBinding":               "rbac.authorization.k8s.io/v1",
}

var clusterScoped = map[string]bool{
	"Namespace": true, "Node": true, "PersistentVolume": true, "StorageClass": true, "ClusterIssuer": true,
	"CustomResourceDefinition": true, "ClusterRole": true, "ClusterRoleBinding": true,
	"ValidatingAdmissionPolicy": true, "ValidatingAdmissionPolicyBinding": true, "MutatingWebhookConfiguration": true,
}

// Object is any Kubernetes object.
type Object struct{ *unstructured.Unstructured }

// Field gives the value at a path such as "status.revision" as text, or "" where there is none.
func (o Object) Field(path string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

// Into decodes the object into a typed one.
func (o Object) Into(typed any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed)
}

// Data is the content of a Secret.
type Data = map[string][]byte

// Resource is the client for a kind in a namespace, or in all of them for "".
func Resource(kind, namespace string) dynamic.ResourceInterface {
	version := apiVersions[kind]
	if version == "" {
		version = "v1"
	}
	resource, _ := apimeta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(version, kind))
	if kind == Valkey || kind == "Gateway" {
		// The guesses are "valkeies" and "gatewaies".
		resource.Resource = strings.ToLower(kind) + "s"
	}
	if clusterScoped[kind] {
		return Dynamic.Resource(resource)
	}
	return Dynamic.Resource(resource).Namespace(namespace)
}

// Parse reads a stream of YAML documents.
func Parse(manifest string) (objects []Object, err error) {
	decoder := yamlstream.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	for {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(raw.Raw) == 0 {
			continue
		}
		object := Object{&unstructured.Unstructured{}}
		if err := object.UnmarshalJSON(raw.Raw); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}

// Apply creates or updates the objects of a manifest, by default in the case's namespace.
func (e *Case) Apply(manifest string) {
	e.Helper()
	objects, err := Parse(manifest)
	e.Must(err)
	for _, object := range objects {
		e.applyObject(object)
	}
}

// ApplyExample applies a file of examples/. Renames are pairs of old and new text, for names that cases would share.
func (e *Case) ApplyExample(file string, renames ...string) {
	e.Helper()
	text, err := os.ReadFile("../examples/" + file)
	e.Must(err)
	e.Apply(strings.NewReplacer(renames...).Replace(string(text)))
}

// Admit gives the API server's verdict on a ValkeyCluster, and stores nothing.
func (e *Case) Admit(name, spec string) error {
	e.Helper()
	return e.AdmitKind(ValkeyCluster, name, spec)
}

// AdmitKind is Admit for any kind.
func (e *Case) AdmitKind(kind, name, spec string) error {
	e.Helper()
	return apply(e.resourceObject(kind, name, spec), meta.ApplyOptions{DryRun: []string{meta.DryRunAll}})
}

func (e *Case) applyObject(object Object) {
	e.Helper()
	kind, name := object.GetKind(), object.GetName()
	if object.GetNamespace() == "" && !clusterScoped[kind] {
		object.SetNamespace(e.Namespace)
	}
	if runsValkey(kind) {
		addLabel(object, operatorLabel, e.Operator().Release)
	}
	if namespace := object.GetNamespace(); namespace != e.Namespace {
		addLabel(object, runLabel, runID)
		e.undo = append(e.undo, func() error { return remove(kind, namespace, name) })
		if kind == "Certificate" {
			// cert-manager leaves the Secret behind.
			e.undo = append(e.undo, func() error { return remove("Secret", namespace, object.Field("spec.secretName")) })
		}
	}
	e.Must(apply(object, meta.ApplyOptions{}))
}

// Secret creates a Secret, or replaces all its entries.
func (e *Case) Secret(name string, data Data) {
	e.Helper()
	e.secretIn(e.Namespace, name, data)
}

func (e *Case) secretIn(namespace, name string, data Data) {
	e.Helper()
	e.rememberSecrets(data)
	e.applyTyped(&core.Secret{
		TypeMeta:   meta.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: meta.ObjectMeta{Namespace: namespace, Name: name},
		Data:       data,
	})
}

// ConfigMap creates a ConfigMap, or replaces all its entries.
func (e *Case) ConfigMap(name string, data map[string]string) {
	e.Helper()
	e.applyTyped(&core.ConfigMap{
		TypeMeta:   meta.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: meta.ObjectMeta{Name: name},
		Data:       data,
	})
}

func (e *Case) applyTyped(typed any) {
	e.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	e.Must(err)
	e.applyObject(Object{&unstructured.Unstructured{Object: content}})
}

// ReadSecret gives the entries of a Secret.
func (e *Case) ReadSecret(name string) (Data, error) {
	secret, err := Kube.CoreV1().Secrets(e.Namespace).Get(ctx, name, meta.GetOptions{})
	return secret.Data, err
}

// Get reads an object of the case's namespace.
func (e *Case) Get(kind, name string) (Object, error) {
	object, err := Resource(kind, e.Namespace).Get(ctx, name, meta.GetOptions{})
	return Object{object}, err
}

// MustGet is Get for an object that has to be there.
func (e *Case) MustGet(kind, name string) Object {
	e.Helper()
	object, err := e.Get(kind, name)
	e.Must(err)
	return object
}

// List reads all objects of a kind in the case's namespace.
func (e *Case) List(kind string) (objects []Object) {
	e.Helper()
	list, err := Resource(kind, e.Namespace).List(ctx, meta.ListOptions{})
	e.Must(err)
	for i := range list.Items {
		objects = append(objects, Object{&list.Items[i]})
	}
	return objects
}

// Patch merges YAML into an object, or into one subresource of it. A null removes a field.
func (e *Case) Patch(kind, name, patch string, subresource ...string) Object {
	e.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	e.Must(err)
	object, err := Resource(kind, e.Namespace).Patch(ctx, name, types.MergePatchType, body, meta.PatchOptions{}, subresource...)
	e.Must(err)
	return Object{object}
}

// Delete asks for an object's deletion, and does not wait.
func (e *Case) Delete(kind, name string) {
	e.Helper()
	e.Must(Resource(kind, e.Namespace).Delete(ctx, name, meta.DeleteOptions{}))
}

// AwaitGone waits until there is no such object.
func (e *Case) AwaitGone(kind, name string) {
	e.Helper()
	e.Eventually(kind+" "+name+" is gone", func() error {
		if _, err := e.Get(kind, name); err != nil {
			return ignoreNotFound(err)
		}
		return errors.New("it is still there")
	})
}

// Kubectl runs kubectl in the case's namespace. It is slow: keep it out of loops.
func (e *Case) Kubectl(args ...string) string {
	e.Helper()
	out, err := tool("kubectl", "--context", append([]string{"--namespace", e.Namespace}, args...)...)
	e.Must(err)
	return out
}

// Watch calls back, in order, with each state of the matching objects until the test ends.
// It returns once it has told of those that exist.
func (e *Case) Watch(kind, namespace string, match meta.ListOptions, seen func(object Object, deleted bool)) {
	e.Helper()
	resource := Resource(kind, namespace)
	matching := func(options meta.ListOptions) meta.ListOptions {
		options.LabelSelector, options.FieldSelector = match.LabelSelector, match.FieldSelector
		return options
	}
	tell := func(item any, deleted bool) {
		if stale, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = stale.Obj
		}
		seen(Object{item.(*unstructured.Unstructured)}, deleted)
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options meta.ListOptions) (runtime.Object, error) {
				return resource.List(ctx, matching(options))
			},
			WatchFuncWithContext: func(ctx context.Context, options meta.ListOptions) (watch.Interface, error) {
				return resource.Watch(ctx, matching(options))
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(item any) { tell(item, false) },
			UpdateFunc: func(_, item any) { tell(item, false) },
			DeleteFunc: func(item any) { tell(item, true) },
		},
	})
	go informer.RunWithContext(e.Context())
	e.Eventually("the watch of "+kind+" has begun", func() error { return Same("synced", informer.HasSynced(), true) })
}

func named(name string) meta.ListOptions {
	return meta.ListOptions{FieldSelector: "metadata.name=" + name}
}

func apply(object Object, options meta.ApplyOptions) error {
	options.FieldManager, options.Force = "e2e", true
	_, err := Resource(object.GetKind(), object.GetNamespace()).Apply(ctx, object.GetName(), object.Unstructured, options)
	return err
}

func remove(kind, namespace, name string) error {
	return ignoreNotFound(Resource(kind, namespace).Delete(ctx, name, meta.DeleteOptions{}))
}

func addLabel(object Object, key, value string) {
	labels := object.GetLabels()
	if labels == nil {
		labels = map[string]string{}
	}
	labels[key] = value
	object.SetLabels(labels)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

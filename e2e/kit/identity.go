package kit

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	admission "k8s.io/api/admission/v1"
	authentication "k8s.io/api/authentication/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const tokenAudience = "pods.eks.amazonaws.com"

// PodIdentity does for one namespace what EKS Pod Identity does. A webhook gives the pods of one service account a token
// and the address of an agent, which has Kubernetes review the token and hands out keys for it. Lab only.
type PodIdentity struct {
	// Issued counts the keys handed out, and Metadata the requests to a stand-in for the instance metadata service,
	// whose address every pod gets.
	Issued, Metadata atomic.Int32

	e              *Case
	account, agent string
	keys           S3Keys
}

// PodIdentity makes the service account, and gives its pods these keys.
func (e *Case) PodIdentity(account string, keys S3Keys) *PodIdentity {
	e.Helper()
	p := &PodIdentity{e: e, account: account, keys: keys}
	agent := http.NewServeMux()
	agent.HandleFunc("/v1/credentials", p.issue)
	agent.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { p.Metadata.Add(1); http.NotFound(w, r) })
	p.agent = e.serveToPods(agent, nil)
	ca := NewCA("webhook")
	e.Apply(fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
  - name: pod-identity.e2e.valkey.io
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    clientConfig: {url: %q, caBundle: %s}`,
		account, e.Namespace, e.serveToPods(http.HandlerFunc(p.inject), ca), base64.StdEncoding.EncodeToString(ca.PEM())))

	var probe core.Pod
	e.Must(yaml.Unmarshal([]byte(`{metadata: {name: probe}, spec: {serviceAccountName: `+account+`,
		securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: probe, image: none, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}`), &probe))
	e.Eventually("the webhook is in force", func() error {
		pod, err := Kube.CoreV1().Pods(e.Namespace).Create(ctx, &probe, meta.CreateOptions{DryRun: []string{meta.DryRunAll}})
		if err == nil && len(pod.Spec.Containers[0].Env) == 0 {
			err = errors.New("a pod gets no variable")
		}
		return err
	})
	return p
}

func (p *PodIdentity) inject(w http.ResponseWriter, r *http.Request) {
	var review admission.AdmissionReview
	var pod core.Pod
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
		http.Error(w, "want the review of a pod", http.StatusBadRequest)
		return
	}
	container := &pod.Spec.Containers[0]
	set := func(name, value string) { container.Env = append(container.Env, core.EnvVar{Name: name, Value: value}) }
	set("AWS_EC2_METADATA_SERVICE_ENDPOINT", p.agent)
	set("AWS_METADATA_ENDPOINT", p.agent)
	if pod.Spec.ServiceAccountName == p.account {
		const folder = "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount"
		set("AWS_CONTAINER_CREDENTIALS_FULL_URI", p.agent+"/v1/credentials")
		set("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", folder+"/token")
		container.VolumeMounts = append(container.VolumeMounts, core.VolumeMount{Name: "pod-identity", MountPath: folder, ReadOnly: true})
		token := core.VolumeProjection{ServiceAccountToken: &core.ServiceAccountTokenProjection{Audience: tokenAudience, Path: "token"}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, core.Volume{
			Name: "pod-identity", VolumeSource: core.VolumeSource{Projected: &core.ProjectedVolumeSource{Sources: []core.VolumeProjection{token}}},
		})
	}
	review.Response = &admission.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: new(admission.PatchTypeJSONPatch),
		Patch: must(json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": pod.Spec}})),
	}
	json.NewEncoder(w).Encode(review)
}

func (p *PodIdentity) issue(w http.ResponseWriter, r *http.Request) {
	review, err := Kube.AuthenticationV1().TokenReviews().Create(ctx, &authentication.TokenReview{
		Spec: authentication.TokenReviewSpec{Token: r.Header.Get("Authorization"), Audiences: []string{tokenAudience}},
	}, meta.CreateOptions{})
	if err != nil || review.Status.User.Username != "system:serviceaccount:"+p.e.Namespace+":"+p.account {
		http.Error(w, "that is not the token of "+p.account, http.StatusForbidden)
		return
	}
	p.Issued.Add(1)
	// The S3 server knows no sessions, so the keys come with an empty token.
	json.NewEncoder(w).Encode(map[string]any{
		"AccessKeyId": p.keys.ID, "SecretAccessKey": p.keys.Secret, "Token": "", "Expiration": time.Now().Add(time.Hour).UTC(),
	})
}

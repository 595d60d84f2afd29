package kit

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Shorter values would be found by chance.
const shortestSecret = 12

// NeverShow adds a value to those that must not leak. Private keys, and entries named like a password, are there already.
func (e *Case) NeverShow(secret string) { e.secrets = append(e.secrets, secret) }

func (e *Case) rememberSecrets(data Data) {
	for name, value := range data {
		if strings.Contains(strings.ToLower(name), "password") && len(value) >= shortestSecret {
			e.NeverShow(string(bytes.TrimSpace(value)))
			e.NeverShow(base64.StdEncoding.EncodeToString(value))
		}
		for block, rest := pem.Decode(value); block != nil; block, rest = pem.Decode(rest) {
			// The start of a key is the same in all keys of its type.
			if text := base64.StdEncoding.EncodeToString(block.Bytes); strings.HasSuffix(block.Type, "PRIVATE KEY") && len(text) >= 64 {
				e.NeverShow(text[40:64])
				// As the API would show an entry that holds only the key.
				e.NeverShow(base64.StdEncoding.EncodeToString(pem.EncodeToMemory(block))[96:128])
			}
		}
	}
}

// expectNoLeak runs at the end of every case, over all that a reader without access to Secrets can see.
func (e *Case) expectNoLeak() {
	if e.operator == nil {
		return
	}
	secrets, err := Kube.CoreV1().Secrets(e.Namespace).List(ctx, meta.ListOptions{})
	if err != nil {
		e.Error(err)
	}
	for _, secret := range secrets.Items {
		e.rememberSecrets(secret.Data)
	}
	places := map[string]string{"the operator's log": e.operator.Log()}
	for _, kind := range slices.Concat(Kinds, []string{"Event", "Pod", "StatefulSet", "Job", "ConfigMap"}) {
		if list, err := Resource(kind, e.Namespace).List(ctx, meta.ListOptions{}); ignoreNotFound(err) != nil {
			e.Error(err)
		} else if err == nil {
			places["an object of kind "+kind] = string(must(list.MarshalJSON()))
		}
	}
	var statuses strings.Builder
	for _, c := range e.clusters {
		jobs, _ := c.JobPods()
		for _, pod := range jobs {
			places["the log of "+pod.Name] = podLog(pod, core.PodLogOptions{})
		}
		// The binding may be gone by now.
		for _, password := range c.generatedPasswords() {
			e.rememberSecrets(Data{"password": []byte(password)})
		}
		for _, status := range c.History() {
			statuses.WriteString(status.String())
		}
	}
	places["an earlier status"] = statuses.String()
	for place, text := range places {
		for _, secret := range e.secrets {
			if strings.Contains(text, secret) {
				e.Errorf("a key or password is in %s", place)
				break
			}
		}
	}
}

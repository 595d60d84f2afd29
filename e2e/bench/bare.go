package bench

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"valkey-tls-operator/e2e/kit"
)

// No probe, no hook and no cluster: as little as a Valkey pod with TLS can be.
const bareManifest = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  podManagementPolicy: Parallel
  selector: {matchLabels: {bare: %[1]s}}
  template:
    metadata: {labels: {bare: %[1]s}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tls, secret: {secretName: %[1]s}}]
      containers:
        - name: server
          image: valkey/valkey:9.1.0
          command: %[3]s
          %[4]s
          args: [--save, "", --protected-mode, "no", --port, "0", --tls-port, "6379",
            --tls-cert-file, /tls/tls.crt, --tls-key-file, /tls/tls.key, --tls-ca-cert-file, /tls/ca.crt,
            --tls-auth-clients, "no", --tls-auto-reload-interval, "1"]
          volumeMounts: [{name: tls, mountPath: /tls}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
`

// bare is a StatefulSet of Valkey pods that no operator knows. It mounts a Secret of its own name.
type bare struct {
	b    *bench
	name string
	size int
	// startup is from its manifest being sent until every pod answered.
	startup time.Duration
	pods    sync.Map
}

func (b *bench) startBare(name string, size int) *bare {
	return b.startBareWith(name, size, "[valkey-server]")
}

// startBareWith takes the container's command as YAML, and any more fields of it. The server's settings follow the
// command as its arguments.
func (b *bench) startBareWith(name string, size int, command string, fields ...string) *bare {
	set := &bare{b: b, name: name, size: size}
	b.Secret(name, b.ca.Leaf([]string{set.host()}).Data())
	b.Watch("Pod", b.Namespace, meta.ListOptions{LabelSelector: "bare=" + name}, func(object kit.Object, _ bool) {
		var pod core.Pod
		if err := object.Into(&pod); err != nil {
			b.Error(err)
		}
		set.pods.Store(pod.Name, pod)
	})
	start := time.Now()
	b.Apply(fmt.Sprintf(bareManifest, name, size, command, strings.Join(fields, "\n          ")))
	b.Must(each(size, func(i int) error { return set.awaitPing(i, "") }))
	set.startup = time.Since(start)
	return set
}

// host is the name in the pods' certificate, and that of their Service if they are given one.
func (set *bare) host() string {
	return fmt.Sprintf("%s.%s.svc.%s", set.name, set.b.Namespace, kit.ClusterDomain)
}

// remove waits until the pods have gone.
func (set *bare) remove() {
	set.b.Delete("StatefulSet", set.name)
	for i := range set.size {
		set.b.AwaitGone("Pod", set.pod(i).Name)
	}
}

func (set *bare) pod(i int) core.Pod {
	stored, _ := set.pods.Load(fmt.Sprint(set.name, "-", i))
	pod, _ := stored.(core.Pod)
	return pod
}

// awaitPing waits for an answer from a pod of that number, other than the one replaced.
func (set *bare) awaitPing(i int, replaced types.UID) error {
	return until(func() error {
		pod := set.pod(i)
		if pod.UID == replaced {
			return fmt.Errorf("there is no new pod %s-%d", set.name, i)
		}
		_, err := ping(pod)
		return err
	})
}

// restart deletes the first pod, and waits until its successor answers.
func (set *bare) restart() {
	old := set.pod(0)
	set.b.Delete("Pod", old.Name)
	set.b.Must(set.awaitPing(0, old.UID))
}

// ping gives the fingerprint of the certificate that the pod showed.
func ping(pod core.Pod) (string, error) {
	if pod.Status.PodIP == "" {
		return "", fmt.Errorf("%s has no address", pod.Name)
	}
	const timeout, pong = time.Second, "+PONG\r\n"
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: timeout}, "tcp", net.JoinHostPort(pod.Status.PodIP, "6379"),
		&tls.Config{InsecureSkipVerify: true})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	deadlineErr := conn.SetDeadline(time.Now().Add(timeout))
	_, writeErr := io.WriteString(conn, "PING\r\n")
	answer := make([]byte, len(pong))
	_, readErr := io.ReadFull(conn, answer)
	return kit.Fingerprint(conn.ConnectionState().PeerCertificates[0]),
		errors.Join(deadlineErr, writeErr, readErr, kit.Same("the answer", string(answer), pong))
}

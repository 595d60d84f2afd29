package upgrade

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// server is an API server of one test's own. It has no controllers, so no pod ever runs.
type server struct {
	*testing.T
	kubeconfig string
	client     kubernetes.Interface
}

func startServer(t *testing.T) server {
	t.Helper()
	program, err := exec.LookPath("kube-apiserver")
	if err != nil {
		t.Fatalf("run this under `hack/with-tools helm --`: %v", err)
	}
	environment := envtest.Environment{
		BinaryAssetsDirectory:    filepath.Dir(program),
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
	}
	if _, err := environment.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := environment.Stop(); err != nil {
			t.Error(err)
		}
	})
	s := server{t, filepath.Join(t.TempDir(), "kubeconfig"), kubernetes.NewForConfigOrDie(environment.Config)}
	if err := os.WriteFile(s.kubeconfig, environment.KubeConfig, 0o600); err != nil {
		t.Fatal(err)
	}
	s.kubectl("create", "namespace", namespace)
	return s
}

// try runs helm or kubectl against this server.
func (s server) try(program string, args ...string) (stdout, stderr string, err error) {
	command := exec.Command(program, append([]string{"--kubeconfig", s.kubeconfig, "--namespace", namespace}, args...)...)
	command.Env = append(os.Environ(), "KUBECACHEDIR="+filepath.Dir(s.kubeconfig))
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	return strings.TrimSpace(string(output)), complaints.String(), err
}

func (s server) run(program string, args ...string) string {
	s.Helper()
	stdout, stderr, err := s.try(program, args...)
	if err != nil {
		s.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, stderr)
	}
	return stdout
}

func (s server) helm(args ...string) string {
	s.Helper()
	return s.run("helm", args...)
}

func (s server) kubectl(args ...string) string {
	s.Helper()
	return s.run("kubectl", args...)
}

func (s server) expect(what, got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// Package kit drives the operator from outside, as its users do. A helper that cannot do its job fails the
// test; those that return an error are meant for Eventually.
package kit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// CertManagerNamespace holds the Secrets of ClusterIssuers.
	CertManagerNamespace = "cert-manager"

	// DeletionPolicy is the name of the policy behind deletionProtection, and of its binding.
	DeletionPolicy = "deletion-protection.valkey.io"

	runLabel      = "e2e.valkey.io/run"
	operatorLabel = "e2e.valkey.io/operator"
)

var (
	// Patience bounds every wait. It is generous: no case asserts speed.
	Patience = must(time.ParseDuration(cmp.Or(os.Getenv("E2E_PATIENCE"), "5m")))

	// Kube and Dynamic have the rights of the kubeconfig.
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface

	// Lab is the path of the lab script, or empty on any other cluster.
	Lab           = os.Getenv("E2E_LAB")
	OperatorImage = cmp.Or(os.Getenv("E2E_OPERATOR_IMAGE"), "valkey-tls-operator:e2e")
	ClusterDomain = cmp.Or(os.Getenv("E2E_CLUSTER_DOMAIN"), "cluster.local")

	loadImage   = cmp.Or(os.Getenv("E2E_LOAD_IMAGE"), "valkey-load:e2e")
	kubeconfig  = os.Getenv("E2E_KUBECONFIG")
	kubeContext = os.Getenv("E2E_CONTEXT")
	keepFailed  = os.Getenv("E2E_KEEP") == "1"

	restConfig *rest.Config
	ctx        = context.Background()
	runID      = strings.ToLower(rand.Text()[:5])
	serial     atomic.Int32
)

// Main runs the cases against the cluster that the environment names, and removes what they leave.
func Main(m *testing.M) int {
	if err := connect(); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		return 2
	}
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupted
		stopSeaweed()
		sweep()
		os.Exit(130)
	}()
	code := m.Run()
	stopSeaweed()
	if code != 0 && keepFailed {
		fmt.Printf("e2e: kept what failed, with the label %s=%s\n", runLabel, runID)
	} else if err := sweep(); err != nil {
		fmt.Fprintln(os.Stderr, "e2e: cleaning up:", err)
		return 1
	}
	return code
}

func connect() (err error) {
	if kubeconfig == "" && kubeContext == "" {
		return errors.New("set E2E_KUBECONFIG or E2E_CONTEXT: the suite never takes the current context by itself")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: kubeContext}
	restConfig, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if err != nil {
		return err
	}
	if Lab != "" && !isOwnAddress(restConfig.Host) {
		return errors.New("E2E_LAB is set, but this is not the lab's network: start the suite with `lab run`")
	}
	restConfig.QPS, restConfig.WarningHandler = -1, rest.NoWarnings{}
	if Kube, err = kubernetes.NewForConfig(restConfig); err != nil {
		return err
	}
	if Dynamic, err = dynamic.NewForConfig(restConfig); err != nil {
		return err
	}
	return InstallCRD()
}

// Outside the lab's network namespace, its addresses could belong to anybody.
func isOwnAddress(server string) bool {
	parsed, err := url.Parse(server)
	if err != nil {
		return false
	}
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(a net.Addr) bool {
		return strings.HasPrefix(a.String(), parsed.Hostname()+"/")
	})
}

// InstallCRD applies what the chart does with crds.install: the committed CRDs, and the policy behind deletionProtection.
// It waits until the CRDs are served.
func InstallCRD() (err error) {
	for _, kind := range Kinds {
		err = errors.Join(err, installCRD(kind))
	}
	return errors.Join(err, applyFile("../deploy/deletion-policy.yaml"))
}

func applyFile(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	objects, err := Parse(string(text))
	for _, object := range objects {
		err = errors.Join(err, apply(object, meta.ApplyOptions{}))
	}
	return err
}

func installCRD(kind string) error {
	if err := applyFile("../crds/" + CRDName(kind) + ".yaml"); err != nil {
		return err
	}
	return poll(func() error {
		_, err := Resource(kind, "").List(ctx, meta.ListOptions{Limit: 1})
		return err
	})
}

// sweep removes all that carries this run's label, and waits until the namespaces are gone.
func sweep() error {
	errs := []error{removeOperators()}
	ours := meta.ListOptions{LabelSelector: runLabel + "=" + runID}
	for _, kind := range []string{
		"ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy", "MutatingWebhookConfiguration", "StorageClass",
		"ClusterIssuer", "Issuer", "Certificate", "Secret", "Namespace",
	} {
		list, err := Resource(kind, "").List(ctx, ours)
		if err != nil {
			errs = append(errs, ignoreNotFound(err))
			continue
		}
		for _, item := range list.Items {
			if item.GetDeletionTimestamp() == nil {
				errs = append(errs, remove(kind, item.GetNamespace(), item.GetName()))
			}
		}
	}
	return errors.Join(append(errs, poll(func() error {
		left, err := Kube.CoreV1().Namespaces().List(ctx, ours)
		if err == nil && len(left.Items) > 0 {
			return fmt.Errorf("namespace %s is still there", left.Items[0].Name)
		}
		return err
	}))...)
}

func uniqueName(kind string) string { return fmt.Sprintf("e2e-%s-%s%d", runID, kind, serial.Add(1)) }

// poll asks ever less often, since a long wait should cost little, and gives the last error.
func poll(check func() error) error {
	deadline := time.Now().Add(Patience)
	for pause := 50 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

// tool runs kubectl or helm against the chosen cluster.
func tool(name, contextFlag string, args ...string) (string, error) {
	var target []string
	if kubeconfig != "" {
		target = append(target, "--kubeconfig", kubeconfig)
	}
	if kubeContext != "" {
		target = append(target, contextFlag, kubeContext)
	}
	var stderr strings.Builder
	command := exec.Command(name, append(target, args...)...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, stderr.String())
	}
	return string(out), err
}

// Helm runs helm against the chosen cluster.
func Helm(args ...string) (string, error) { return tool("helm", "--kube-context", args...) }

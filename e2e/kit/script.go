package kit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// NewScripted starts a case that runs beside others, and whose namespace a script is to make.
func NewScripted(t *testing.T) *Case {
	t.Parallel()
	e := &Case{T: t}
	e.Namespace = e.ReserveNamespace()
	e.Step("namespace %s", e.Namespace)
	t.Cleanup(e.finish)
	return e
}

// ReserveNamespace gives a name for a namespace that a script is to make. The case removes it, if the script has not.
func (e *Case) ReserveNamespace() string {
	name := uniqueName("")
	e.undo = append(e.undo, func() error { return remove("Namespace", "", name) })
	return name
}

// AdoptNamespace makes a script's namespace one of this run, at the restricted Pod Security level.
func (e *Case) AdoptNamespace(name string) {
	e.Helper()
	e.Patch("Namespace", name, fmt.Sprintf(`{metadata: {labels: {%s: %q, pod-security.kubernetes.io/enforce: restricted}}}`, runLabel, runID))
}

// AdoptOperator has the case read the log of the operator that a script installs in that namespace.
// The release must have nothing cluster-wide, since only namespaces are removed.
func (e *Case) AdoptOperator(namespace string) {
	e.operator = &Operator{Release: namespace, logs: map[string]string{}}
}

// Bash runs a script at the top of the checkout, with kubectl and helm aimed at the chosen cluster, and gives what it
// printed. The first command that fails ends the test.
func (e *Case) Bash(script string) string {
	e.Helper()
	// Later than a script's own waits, whose errors say more.
	limited, cancel := context.WithTimeout(e.Context(), 2*Patience)
	defer cancel()
	const aim = `kubectl() { command kubectl ${E2E_CONTEXT:+"--context=$E2E_CONTEXT"} "$@"; }` + "\n"
	command := exec.CommandContext(limited, "bash", "-euo", "pipefail", "-c", aim+script)
	command.Dir = ".."
	command.Env = append(os.Environ(), "HELM_KUBECONTEXT="+kubeContext)
	if kubeconfig != "" {
		command.Env = append(command.Env, "KUBECONFIG="+must(filepath.Abs(kubeconfig)))
	}
	// A script's children end with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	out, err := command.CombinedOutput()
	e.Step("it printed:\n%s", out)
	e.Must(err)
	return string(out)
}

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

// plugin runs `kubectl valkey` in the case's namespace, checks its exit code, and gives what it printed.
func plugin(e *kit.Case, wantExit int, args ...string) string {
	e.Helper()
	folder, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), "../target"), "debug"))
	e.Must(err)
	flags := []string{"valkey", "--namespace", e.Namespace}
	for flag, variable := range map[string]string{"--kubeconfig": "E2E_KUBECONFIG", "--context": "E2E_CONTEXT"} {
		if value := os.Getenv(variable); value != "" {
			flags = append(flags, flag, value)
		}
	}
	command := exec.CommandContext(e.Context(), "kubectl", append(flags, args...)...)
	command.Env = append(os.Environ(), "PATH="+folder+string(os.PathListSeparator)+os.Getenv("PATH"))
	out, err := command.CombinedOutput()
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		e.Must(err)
	}
	e.Step("kubectl valkey %s\n%s", strings.Join(args, " "), out)
	e.Must(kit.Same("the exit code", command.ProcessState.ExitCode(), wantExit))
	return string(out)
}

func TestPlugin(t *testing.T) {
	e := kit.New(t)
	e.Issuer("ca", kit.NewCA("root"))
	c := e.Cluster("c", `{shards: 2, replicas: 1, tls: {enabled: true, issuerRef: {name: ca}}}`)
	first := c.AwaitIssued(nil)
	c.AwaitServing(first)
	timeout := "--timeout=" + kit.Patience.String()

	e.Step("status, check and cli see the cluster as it is")
	e.Equal("nodes shown as current", strings.Count(plugin(e, 0, "status", "c"), first.Fingerprint()[:12]+" current"), 4)
	e.Contains("the list", plugin(e, 0, "status"), e.Namespace, "4/4")
	e.Contains("the verdict", plugin(e, 0, "check", c.Object("tls")), first.Fingerprint())
	plugin(e, 2, "status", "absent")
	// These keys are in different shards, so one of them needs a redirect.
	for _, key := range []string{"a", "b"} {
		e.Contains("the reply", plugin(e, 0, "cli", "c", "--", "SET", key, "two words"), "OK")
	}

	e.Step("a dry run gives the order that rotate then follows")
	record := c.Record()
	var order struct{ Steps []struct{ Pod string } }
	e.Must(json.Unmarshal([]byte(plugin(e, 0, "rotate", "c", "--dry-run", "-o", "json")), &order))
	progress := plugin(e, 0, "rotate", "c", timeout)
	second := c.AwaitIssued(first)
	e.Must(c.Serves(second))
	e.Contains("the progress", progress, "revision 2", "took over", "(4/4)", "Done", second.Fingerprint()[:12])
	e.Must(record.OrderedRoll())
	var planned, restarted []string
	for _, step := range order.Steps {
		planned = append(planned, step.Pod)
	}
	for _, restart := range record.Restarts() {
		restarted = append(restarted, restart.Pod)
	}
	e.Equal("the order", strings.Join(restarted, " "), strings.Join(planned, " "))

	e.Step("pause holds a restart, and resume follows it")
	record = c.Record()
	plugin(e, 0, "pause", "c", timeout)
	plugin(e, 0, "restart", "c", "--wait=false")
	c.AwaitCondition("Progressing/Paused")
	e.Contains("the status", plugin(e, 0, "status", "c"), "Paused")
	e.Must(record.NoRestart())
	plugin(e, 0, "resume", "c", timeout)
	e.Must(record.OrderedRoll())

	e.Step("restart returns once every pod is back")
	record = c.Record()
	e.Contains("the progress", plugin(e, 0, "restart", "c", timeout), "(4/4)", "Done")
	e.Must(record.OrderedRoll())
	for _, key := range []string{"a", "b"} {
		e.Contains("the value", plugin(e, 0, "cli", "c", "--", "GET", key), "two words")
	}

	e.Step("the report is complete, and holds nothing of the Secrets")
	file := filepath.Join(t.TempDir(), "report.yaml")
	plugin(e, 0, "report", "c", "--file", file)
	content, err := os.ReadFile(file)
	e.Must(err)
	report := string(content)
	e.Contains("the report", report, c.Object("1-1"), c.Object("tls-2"), "RotationComplete", second.Fingerprint())
	e.Equal("a part is missing", strings.Contains(report, "\n  error: "), false)
	for _, name := range []string{"tls", "operator"} {
		data, err := e.ReadSecret(c.Object(name))
		e.Must(err)
		for key, value := range data {
			for word := range strings.FieldsSeq(string(value)) {
				if len(word) >= 24 && strings.Contains(report, word) {
					t.Errorf("the report holds a part of %s in Secret %s", key, c.Object(name))
				}
			}
		}
	}
}

func TestPluginOnAValkey(t *testing.T) {
	e := kit.New(t)
	c := issued(e, kit.Valkey, `replicas: 1`)
	first, heir := c.AwaitIssued(nil), c.Replica(0)
	timeout := "--timeout=" + kit.Patience.String()

	e.Equal("nodes shown as current", strings.Count(plugin(e, 0, "status", "vk/c"), first.Fingerprint()[:12]+" current"), 2)
	e.Contains("the list", plugin(e, 0, "status"), "Valkey", "2/2")
	plugin(e, 2, "status", "vkc/c")

	e.Step("cli logs in with the generated password, and follows the primary")
	e.Contains("the reply", plugin(e, 0, "cli", "c", "--", "SET", "apple", "red"), "OK")
	e.Contains("the progress", plugin(e, 0, "switchover", "c", timeout), heir.Name)
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	e.Contains("the reply", plugin(e, 0, "cli", "c", "--", "GETDEL", "apple"), "red")

	e.Step("rotate reloads")
	record := c.Record()
	plugin(e, 0, "rotate", "c", timeout)
	e.Must(errors.Join(c.Serves(c.AwaitIssued(first)), record.NoRestart()))
}

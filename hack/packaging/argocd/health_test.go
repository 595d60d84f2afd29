// Package argocd tests the health checks in deploy/.
package argocd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"
)

// The recordings are of ValkeyClusters under a running operator. The other two kinds have the same status.
func TestRecordedStatuses(t *testing.T) {
	for _, kind := range []string{"ValkeyCluster", "Valkey", "ValkeyPool"} {
		t.Run(kind, func(t *testing.T) { assessRecordings(t, scriptFor(t, kind)) })
	}
}

func TestANodeIsHealthyOnlyWhileItIsReady(t *testing.T) {
	expectHealth(t, "ValkeyNode", map[string]string{
		`{status: {ready: true, role: replica}}`:  "Healthy",
		`{status: {ready: false, role: unknown}}`: "Progressing",
		`{spec: {}}`: "Progressing",
	})
}

func TestABackupIsHealthyOnlyOnceItIsCompleted(t *testing.T) {
	expectHealth(t, "ValkeyBackup", map[string]string{
		`{spec: {}}`: "Progressing",
		`{status: {phase: Pending, message: Slots are moving.}}`:  "Progressing",
		`{status: {phase: Running}}`:                              "Progressing",
		`{status: {phase: Completed}}`:                            "Healthy",
		`{status: {phase: Failed, message: The bucket is full.}}`: "Degraded",
	})
}

func TestHibernationIsSuspendedEvenWithAnExpiredCertificate(t *testing.T) {
	const status = `status: {observedGeneration: 2, state: Hibernated, conditions: [
		{type: Ready, status: "False", reason: Hibernated, message: No pod runs.},
		{type: TLSReady, status: "False", reason: CertificateExpired, message: Renew it.}]}`
	expectHealth(t, "Valkey", map[string]string{
		`{metadata: {generation: 2}, ` + status + `}`: "Suspended",
		`{metadata: {generation: 3}, ` + status + `}`: "Progressing",
	})
}

func TestAResourceInTheQueueIsProgressing(t *testing.T) {
	expectHealth(t, "Valkey", map[string]string{
		`{metadata: {generation: 1}, status: {observedGeneration: 1, conditions: [
			{type: Ready, status: "True", reason: Serving, message: It serves.},
			{type: Progressing, status: "True", reason: Queued, message: Others are restarting.}]}}`: "Progressing",
	})
}

// expectHealth takes objects as YAML, each with the health that it must get.
func expectHealth(t *testing.T, kind string, cases map[string]string) {
	t.Helper()
	script := scriptFor(t, kind)
	for text, want := range cases {
		var object any
		if err := yaml.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		if health, message := assess(t, script, object); health != want || message == "" {
			t.Errorf("%s: got %q with the message %q, want %s with a message", text, health, message, want)
		}
	}
}

func scriptFor(t *testing.T, kind string) string {
	t.Helper()
	var patch struct{ Data map[string]string }
	read(t, "../../../deploy/argocd-cm-patch.yaml", &patch)
	script, found := patch.Data["resource.customizations.health.valkey.io_"+kind]
	if !found {
		t.Fatalf("%s has no health check", kind)
	}
	return script
}

// A recording is named after the health that it must get: Degraded-secret-missing.yaml.
func assessRecordings(t *testing.T, script string) {
	for _, want := range []string{"Healthy", "Progressing", "Suspended", "Degraded"} {
		recordings, _ := filepath.Glob("testdata/" + want + "-*.yaml")
		if len(recordings) == 0 {
			t.Errorf("no recording is %s", want)
		}
		for _, path := range recordings {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".yaml"), func(t *testing.T) {
				var cluster any
				read(t, path, &cluster)
				health, message := assess(t, script, cluster)
				if health != want || message == "" {
					t.Errorf("got %q with the message %q, want %s with a message", health, message, want)
				}
			})
		}
	}
}

// assess runs the script in Argo CD's interpreter and, as there by default, without the string library.
func assess(t *testing.T, script string, object any) (health, message string) {
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	state.Push(state.NewFunction(lua.OpenBase))
	state.Call(0, 0)
	state.SetGlobal("obj", toLua(state, object))
	if err := state.DoString(script); err != nil {
		t.Fatal(err)
	}
	result, ok := state.Get(-1).(*lua.LTable)
	if !ok {
		t.Fatal("the script returned no table")
	}
	return lua.LVAsString(result.RawGetString("status")), lua.LVAsString(result.RawGetString("message"))
}

func toLua(state *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case bool:
		return lua.LBool(value)
	case float64:
		return lua.LNumber(value)
	case string:
		return lua.LString(value)
	case []any:
		table := state.NewTable()
		for _, item := range value {
			table.Append(toLua(state, item))
		}
		return table
	case map[string]any:
		table := state.NewTable()
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
		return table
	}
	return lua.LNil
}

func read(t *testing.T, path string, into any) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, into)
	}
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
}

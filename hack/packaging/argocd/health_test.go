// Package argocd tests the health check in deploy/ on ValkeyClusters recorded from a running operator.
package argocd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"
)

// A recording is named after the health that it must get: Degraded-secret-missing.yaml.
func TestRecordedStatuses(t *testing.T) {
	var patch struct{ Data map[string]string }
	read(t, "../../../deploy/argocd-cm-patch.yaml", &patch)
	script := patch.Data["resource.customizations.health.valkey.io_ValkeyCluster"]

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

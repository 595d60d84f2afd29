package bench

import (
	"os"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

// The kit needs a *testing.T, so the benchmark is built as a test. Only hack/bench sets BENCH_OUT, and so starts it.
func TestMain(m *testing.M) {
	if outFolder != "" {
		os.Exit(kit.Main(m))
	}
}

func TestRows(t *testing.T) { run(t) }

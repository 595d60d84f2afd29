package e2e

import (
	"os"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

func TestMain(m *testing.M) { os.Exit(kit.Main(m)) }

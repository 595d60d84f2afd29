// Package clients holds the programs that `make clients` runs.
package clients

import (
	"os"
	"strings"
	"testing"
)

func TestDocsShowTheTestedSources(t *testing.T) {
	docs, err := os.ReadFile("../../docs/clients.md")
	if err != nil {
		t.Fatal(err)
	}
	for file, language := range map[string]string{
		"cli/connect.sh": "sh", "rust/src/connect.rs": "rust", "python/connect.py": "python",
		"go/connect.go": "go", "node/connect.ts": "ts", "java/Connect.java": "java",
		"cli/plain.sh": "sh", "rust/src/plain.rs": "rust", "python/plain.py": "python",
		"go/plain.go": "go", "valkey-go/plain.go": "go", "node/plain.ts": "ts", "java/Plain.java": "java",
		"python/celery_app.py": "python", "node/queue.ts": "ts", "go/ring.go": "go",
		"rust/src/sentinel.rs": "rust", "python/sentinel.py": "python", "go/sentinel.go": "go", "valkey-go/sentinel.go": "go",
		"node/sentinel.ts": "ts", "java/Sentinel.java": "java", "python/celery_sentinel.py": "python",
		"cli/gateway.sh": "sh", "cli/port-forward.sh": "sh",
	} {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(string(docs), "```"+language+"\n"+string(source)+"```\n") {
			t.Errorf("docs/clients.md does not show %s as it is", file)
		}
	}
}

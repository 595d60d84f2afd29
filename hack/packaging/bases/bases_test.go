// Package bases checks the images and runners that a release is built on, by their names alone.
package bases

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

var builds = []string{"Dockerfile", ".github/workflows/ci.yaml", ".github/workflows/release.yaml"}

var debianNumbers = map[string]int{"bookworm": 12, "trixie": 13, "forky": 14}

// The announced day from which each gets no updates or fails jobs. CI runs weekly, so it tells before a release does.
var ends = map[string]string{
	"debian12":     "2026-09-01", // GoogleContainerTools/distroless issue 2129
	"macos-14":     "2026-10-05", // actions/runner-images issue 13518
	"ubuntu-22.04": "2027-03-23", // actions/runner-images issue 14254
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../..", file))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// find returns what the pattern's group matches in the file, at least once.
func find(t *testing.T, file, pattern string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(read(t, file), -1) {
		found = append(found, match[1])
	}
	if found == nil {
		t.Fatalf("nothing in %s matches %s", file, pattern)
	}
	return found
}

func TestTheRuntimesGlibcIsNoOlderThanTheBuilders(t *testing.T) {
	name := find(t, "Dockerfile", `BUILD_IMAGE=\S+-([a-z]+)`)[0]
	builder, known := debianNumbers[name]
	if !known {
		t.Fatalf("add %s to debianNumbers", name)
	}
	runtime, err := strconv.Atoi(find(t, "Dockerfile", `RUNTIME_IMAGE=\S+/cc-debian(\d+)`)[0])
	if err != nil || runtime < builder {
		t.Errorf("a program built on Debian %d may not start on Debian %d", builder, runtime)
	}
}

func TestEveryBuildUsesTheDeclaredRust(t *testing.T) {
	declared := find(t, "Cargo.toml", `rust-version = "(.+)"`)[0]
	for _, file := range builds {
		for _, used := range find(t, file, `(?:rust:|toolchain install |rustup default |cargo \+)([\d.]+)`) {
			if used != declared {
				t.Errorf("%s uses Rust %s, and Cargo.toml declares %s", file, used, declared)
			}
		}
	}
}

func TestNoBaseOrRunnerIsPastItsEnd(t *testing.T) {
	today := time.Now().Format(time.DateOnly)
	for _, file := range builds {
		for name, end := range ends {
			if today >= end && strings.Contains(read(t, file), name) {
				t.Errorf("%s needs %s, which is not to be relied on since %s", file, name, end)
			}
		}
	}
}

package report

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
)

const performancePage = "../../../docs/performance.md"

var update = flag.Bool("update", false, "rewrite the tables of docs/performance.md")

func TestPageShowsTheSavedResults(t *testing.T) {
	results, loadErr := Load("../../../docs/performance")
	page, readErr := os.ReadFile(performancePage)
	filled, fillErr := results.Fill(string(page))
	if err := errors.Join(loadErr, readErr, fillErr); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(performancePage, []byte(filled), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if filled != string(page) {
		t.Error("docs/performance.md differs from results.json; run: go test -C e2e ./bench/report -update")
	}
}

func TestFillDropsNoRowInSilence(t *testing.T) {
	var page string
	for _, q := range questions {
		page += "## " + q.heading + "\n\n| old |\n\n"
	}
	if _, err := (Results{"new": {}}).Fill(page); err == nil || !strings.Contains(err.Error(), "[new]") {
		t.Errorf("a row with no question gave %v", err)
	}
	if _, err := (Results{}).Fill("# Performance\n"); err == nil {
		t.Error("a page with no question was filled")
	}
}

func TestFillSaysWhereNothingWasMeasuredUntilItIs(t *testing.T) {
	var page string
	for _, q := range questions {
		page += "## " + q.heading + "\n\n| old |\n\nText.\n\n"
	}
	empty, err := Results{}.Fill(page)
	if want := strings.ReplaceAll(page, "| old |\n", noFigures); err != nil || empty != want {
		t.Fatalf("with no results: %v\n%s", err, empty)
	}
	lines := []Line{{Work: "work", Ours: Samples{1}}}
	filled, err := Results{questions[0].rows[0]: {Lines: lines}}.Fill(empty)
	if want := strings.Replace(empty, noFigures, Table(lines), 1); err != nil || filled != want {
		t.Errorf("with one row: %v\n%s", err, filled)
	}
}

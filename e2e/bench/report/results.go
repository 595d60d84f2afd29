// Package report keeps the benchmark's measurements, judges them, and shows them as a table and a chart.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Results are by the name of the row.
type Results map[string]Row

// Row is what one row of the benchmark measured, all in one invocation.
type Row struct {
	At      time.Time `json:"at"`
	Machine string    `json:"machine"`
	Build   string    `json:"build"`
	Lines   []Line    `json:"lines"`
}

// Line is one figure of ours, and what it is held against.
type Line struct {
	Work         string  `json:"work"`
	Unit         string  `json:"unit,omitempty"`
	Ours         Samples `json:"ours"`
	BaselineName string  `json:"baselineName,omitempty"`
	Baseline     Samples `json:"baseline,omitempty"`
	Target       Target  `json:"target,omitzero"`
}

// Target has at most one field set. Ratios are of medians, and a limit holds for the worst run.
type Target struct {
	Ratio   float64  `json:"ratio,omitempty"`
	Speedup float64  `json:"speedup,omitempty"`
	Limit   *float64 `json:"limit,omitempty"`
}

// Samples has one value for each run.
type Samples []float64

// Median of an even number of runs is the mean of the middle two.
func (s Samples) Median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Verdict gives the target in words, and whether it was met. Both are empty for a line that has none.
func (l Line) Verdict() (target, result string) {
	outcome := map[bool]string{true: "met", false: "**missed**"}
	switch t := l.Target; {
	case t.Limit != nil:
		return "at most " + l.quantity(*t.Limit), outcome[slices.Max(l.Ours) <= *t.Limit]
	case t.Speedup > 0:
		ours, baseline := l.Ours.Median(), l.Baseline.Median()
		return fmt.Sprintf("%gx faster", t.Speedup), outcome[ours*t.Speedup <= baseline] + factor(baseline, ours)
	case t.Ratio > 0:
		ours, baseline := l.Ours.Median(), l.Baseline.Median()
		return fmt.Sprintf("at most %gx", t.Ratio), outcome[ours <= t.Ratio*baseline] + factor(ours, baseline)
	}
	return "", ""
}

func factor(a, b float64) string {
	if b == 0 {
		return ""
	}
	return fmt.Sprintf(": %.2fx", a/b)
}

// Lines are those of the named rows, in that order.
func (r Results) Lines(order []string) (lines []Line) {
	for _, name := range order {
		lines = append(lines, r[name].Lines...)
	}
	return lines
}

// Load reads what earlier invocations saved in a folder, if any did.
func Load(folder string) (Results, error) {
	results := Results{}
	text, err := os.ReadFile(filepath.Join(folder, "results.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return results, nil
	}
	return results, errors.Join(err, json.Unmarshal(text, &results))
}

// Save writes results.json and chart.svg.
func (r Results) Save(folder string, order []string) error {
	text, err := json.MarshalIndent(r, "", " ")
	if err := errors.Join(err, os.MkdirAll(folder, 0o755)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(folder, "results.json"), append(text, '\n'), 0o644),
		os.WriteFile(filepath.Join(folder, "chart.svg"), []byte(Chart(r.Lines(order))), 0o644))
}

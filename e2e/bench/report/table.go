package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Table is Markdown. Each figure is a median, with the range if the runs differed.
func Table(lines []Line) string {
	var table strings.Builder
	table.WriteString("| Work | Ours | Baseline | Its figure | Runs | Target | Result |\n|---|---|---|---|---|---|---|\n")
	for _, l := range lines {
		target, result := l.Verdict()
		fmt.Fprintf(&table, "| %s | %s | %s | %s | %d | %s | %s |\n",
			l.Work, l.summary(l.Ours), l.BaselineName, l.summary(l.Baseline), len(l.Ours), target, result)
	}
	return table.String()
}

func (l Line) summary(s Samples) string {
	if len(s) == 0 {
		return ""
	}
	text := l.quantity(s.Median())
	if least, most := number(slices.Min(s)), number(slices.Max(s)); least != most {
		text += fmt.Sprintf(" (%s-%s)", least, most)
	}
	return text
}

func (l Line) quantity(value float64) string { return strings.TrimSpace(number(value) + " " + l.Unit) }

// number has three significant digits, but never rounds a count.
func number(value float64) string {
	if value == math.Trunc(value) || value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

package report

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

const (
	width, margin = 860, 16
	// Bars start at axis, after their names, and leave room for their figures.
	axis, longestBar = 330, 400
	barPitch         = 20
	pairHeight       = 3*barPitch + 12

	ink, muted, accent, grey = "#1f2328", "#59636e", "#2f6fdb", "#aeb6bf"
)

// Chart is an SVG of each time in seconds beside its baseline, all on one scale.
func Chart(lines []Line) string {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l Line) bool { return l.Unit != "s" || len(l.Baseline) == 0 })
	longest := 0.0
	for _, l := range lines {
		longest = max(longest, slices.Max(l.Ours), slices.Max(l.Baseline))
	}
	var svg strings.Builder
	text := func(x float64, y int, style, content string) {
		fmt.Fprintf(&svg, "<text x=\"%.0f\" y=\"%d\" %s>%s</text>\n", x, y, style, html.EscapeString(content))
	}
	bar := func(y int, name, colour string, l Line, s Samples) {
		at := func(seconds float64) float64 { return axis + longestBar*seconds/longest }
		text(axis-8, y, `text-anchor="end" fill="`+muted+`"`, name)
		fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"14\" fill=\"%s\"/>\n", axis, y-11, at(s.Median())-axis, colour)
		fmt.Fprintf(&svg, "<path d=\"M%.1f %dH%.1f\" stroke=\"%s\"/>\n", at(slices.Min(s)), y-4, at(slices.Max(s)), ink)
		text(at(slices.Max(s))+6, y, `fill="`+ink+`"`, l.quantity(s.Median()))
	}

	const caption = "Seconds, so shorter is better. Bars are medians, and lines the range of the runs."
	height := 2*margin + barPitch + len(lines)*pairHeight
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img" font-family="sans-serif" font-size="12">`+
		"\n<title>The operator beside its baselines</title>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n", width, height)
	text(margin, margin+10, `fill="`+muted+`"`, caption)
	for i, l := range lines {
		y := margin + 2*barPitch + i*pairHeight
		text(margin, y, `font-weight="bold" fill="`+ink+`"`, l.Work)
		bar(y+barPitch, "Measured", accent, l, l.Ours)
		bar(y+2*barPitch, l.BaselineName, grey, l, l.Baseline)
	}
	return svg.String() + "</svg>\n"
}

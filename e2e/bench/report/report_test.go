package report

import (
	"encoding/xml"
	"reflect"
	"strings"
	"testing"
)

func TestTableJudgesEachKindOfTarget(t *testing.T) {
	for want, line := range map[string]Line{
		"|  | 2 s (1-90) |  | 50 s | 3 | 25x faster | met: 25.00x |":    {Unit: "s", Ours: Samples{90, 1, 2}, Baseline: Samples{50}, Target: Target{Speedup: 25}},
		"|  | 2 s |  | 49 s | 1 | 25x faster | **missed**: 24.50x |":    {Unit: "s", Ours: Samples{2}, Baseline: Samples{49}, Target: Target{Speedup: 25}},
		"|  | 3 s (2-4) |  | 2 s | 2 | at most 1.5x | met: 1.50x |":     {Unit: "s", Ours: Samples{4, 2}, Baseline: Samples{2}, Target: Target{Ratio: 1.5}},
		"|  | 3.14 s |  | 2 s | 1 | at most 1.5x | **missed**: 1.57x |": {Unit: "s", Ours: Samples{3.1416}, Baseline: Samples{2}, Target: Target{Ratio: 1.5}},
		"|  | 0 (0-1) |  |  | 3 | at most 0 | **missed** |":             {Ours: Samples{0, 1, 0}, Target: Target{Limit: new(0.0)}},
		"|  | 12345 |  |  | 1 |  |  |":                                  {Ours: Samples{12345}},
	} {
		if table := Table([]Line{line}); !strings.HasSuffix(table, "\n"+want+"\n") {
			t.Errorf("got\n%swant %s", table, want)
		}
	}
}

func TestSavedResultsKeepALimitOfZero(t *testing.T) {
	folder, saved := t.TempDir(), Results{"errors": {Lines: []Line{{Ours: Samples{1}, Target: Target{Limit: new(0.0)}}}}}
	if err := saved.Save(folder, []string{"errors"}); err != nil {
		t.Fatal(err)
	}
	if loaded, err := Load(folder); err != nil || !reflect.DeepEqual(loaded, saved) {
		t.Errorf("loaded %+v, %v", loaded, err)
	}
}

func TestChartDrawsTimesToScale(t *testing.T) {
	var svg struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	chart := Chart([]Line{
		{Work: "a < b", Unit: "s", Ours: Samples{1}, Baseline: Samples{4}},
		{Unit: "MiB", Ours: Samples{100}, Baseline: Samples{100}},
	})
	err := xml.Unmarshal([]byte(chart), &svg)
	if err != nil || len(svg.Rects) != 3 || svg.Rects[1].Width != "100.0" || svg.Rects[2].Width != "400.0" {
		t.Errorf("%v in\n%s", err, chart)
	}
}

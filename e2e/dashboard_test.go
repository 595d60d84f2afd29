package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"valkey-tls-operator/e2e/kit"
)

// dashboard runs its queries as Grafana would, with the case's namespace and all its resources selected.
type dashboard struct {
	Templating struct {
		List []struct{ Type, Query string }
	}
	Panels []panel

	selected *strings.Replacer
}

type panel struct {
	Title   string
	Targets []struct{ Expr, LegendFormat string }
}

// dashboardOf reads one file of the chart's ConfigMap.
func dashboardOf(e *kit.Case, file string) (d dashboard) {
	var configMap struct{ Data map[string]string }
	e.Must(yaml.Unmarshal(rendered(e, e.Operator(), "grafanaDashboard", "grafanadashboard.yaml"), &configMap))
	e.Must(json.Unmarshal([]byte(configMap.Data[file]), &d))
	d.selected = strings.NewReplacer("$namespace", e.Namespace, "$cluster", ".+", "$__rate_interval", "20s")
	return d
}

// split gives the panels whose titles begin so, and the others.
func (d dashboard) split(prefix string) (matching, others dashboard) {
	matching.selected, others.selected = d.selected, d.selected
	for _, panel := range d.Panels {
		if strings.HasPrefix(panel.Title, prefix) {
			matching.Panels = append(matching.Panels, panel)
		} else {
			others.Panels = append(others.Panels, panel)
		}
	}
	return matching, others
}

// offers are the values of all its variables.
func (d dashboard) offers(p *prometheus) (offered []string) {
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			call := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(d.selected.Replace(variable.Query))
			var values []string
			p.e.Must(p.get("label/"+call[2]+"/values", url.Values{"match[]": {call[1]}}, &values))
			offered = append(offered, values...)
		}
	}
	return offered
}

// expectData wants of each query that it gave more than 0 at some time, with the labels of its legend.
func (d dashboard) expectData(p *prometheus) {
	e := p.e
	e.Equal("the dashboard has panels", len(d.Panels) > 0, true)
	for _, panel := range d.Panels {
		e.Equal(panel.Title+" has a query", len(panel.Targets) > 0, true)
		for _, target := range panel.Targets {
			found, err := p.history(d.selected.Replace(target.Expr))
			if err != nil || !slices.ContainsFunc(found, hasNonZero) {
				e.Errorf("panel %q: %v", panel.Title, errors.Join(err, fmt.Errorf("%s never gave more than 0", target.Expr)))
				continue
			}
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				e.Equal(panel.Title+" has the label "+label[1], found[0].Metric[label[1]] != "", true)
			}
		}
	}
}

func hasNonZero(s series) bool {
	return slices.ContainsFunc(s.Values, func(point [2]any) bool { return point[1] != "0" && point[1] != "NaN" })
}

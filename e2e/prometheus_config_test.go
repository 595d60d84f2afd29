package e2e

import (
	"os"
	"path/filepath"
	"regexp"

	"sigs.k8s.io/yaml"

	"valkey-tls-operator/e2e/kit"
)

// This file stands in for the Prometheus Operator: it turns what the chart renders into Prometheus's own settings.

type (
	scrapeJob  = map[string]any
	relabeling = map[string]any
)

type ruleGroup struct {
	Name  string           `json:"name"`
	Rules []map[string]any `json:"rules"`
}

// monitor is a ServiceMonitor or a PodMonitor.
type monitor struct {
	APIVersion, Kind string
	Metadata         struct {
		Name, Namespace string
		Labels          map[string]string
	}
	Spec struct {
		NamespaceSelector              struct{ MatchNames []string }
		Selector                       struct{ MatchLabels map[string]string }
		Endpoints, PodMetricsEndpoints []monitorEndpoint
	}
}

type monitorEndpoint struct {
	Port, Interval string
	HonorLabels    bool
	Relabelings    []struct {
		Action, Regex, TargetLabel, Replacement string
		SourceLabels                            []string
	}
}

// rendered is the one object that a monitoring template gives with the values of that release.
func rendered(e *kit.Case, operator *kit.Operator, option, template string) []byte {
	release, file := operator.Release, filepath.Join(e.TempDir(), "values.yaml")
	values, err := kit.Helm("get", "values", release, "--namespace", release, "--output", "yaml")
	e.Must(err)
	e.Must(os.WriteFile(file, []byte(values), 0o600))
	text, err := kit.Helm("template", release, kit.Chart, "--namespace", release, "--values", file,
		"--set", option+".enabled=true", "--show-only", "templates/"+template)
	e.Must(err)
	return []byte(text)
}

// ruleGroups are the alerts on the operator's series, and then those on the exporters'.
func ruleGroups(e *kit.Case, operator *kit.Operator) []ruleGroup {
	var alerts struct{ Spec struct{ Groups []ruleGroup } }
	e.Must(yaml.Unmarshal(rendered(e, operator, "prometheusRule", "prometheusrule.yaml"), &alerts))
	return alerts.Spec.Groups
}

func serviceMonitorJob(e *kit.Case, operator *kit.Operator) scrapeJob {
	var m monitor
	e.Must(yaml.UnmarshalStrict(rendered(e, operator, "serviceMonitor", "servicemonitor.yaml"), &m))
	return m.job(m.Spec.Endpoints[0], "endpoints", "service_label_", map[string]string{
		"service": "service_name", "job": "service_name", "endpoint": "endpoint_port_name",
	})
}

// podMonitorJob needs a release with watchNamespaces, so that it scrapes no other case's pods.
func podMonitorJob(e *kit.Case, operator *kit.Operator) scrapeJob {
	var m monitor
	e.Must(yaml.UnmarshalStrict(rendered(e, operator, "podMonitor", "podmonitor.yaml"), &m))
	return m.job(m.Spec.PodMetricsEndpoints[0], "pod", "pod_label_", map[string]string{"endpoint": "pod_container_port_name"})
}

// job selects by port and labels, and sets the standard target labels, which are what could displace a resource's own.
// The monitor's relabelling comes last.
func (m monitor) job(endpoint monitorEndpoint, role, labelPrefix string, standard map[string]string) scrapeJob {
	discovered := func(name string) []string {
		return []string{"__meta_kubernetes_" + regexp.MustCompile(`\W`).ReplaceAllString(name, "_")}
	}
	rules := []relabeling{{"action": "keep", "source_labels": discovered(standard["endpoint"]), "regex": endpoint.Port}}
	for label, value := range m.Spec.Selector.MatchLabels {
		rules = append(rules, relabeling{"action": "keep", "source_labels": discovered(labelPrefix + label), "regex": value})
	}
	standard["namespace"], standard["pod"], standard["container"] = "namespace", "pod_name", "pod_container_name"
	for label, source := range standard {
		rules = append(rules, relabeling{"source_labels": discovered(source), "target_label": label})
	}
	for _, own := range endpoint.Relabelings {
		rule := relabeling{}
		for field, value := range map[string]string{
			"action": own.Action, "regex": own.Regex, "target_label": own.TargetLabel, "replacement": own.Replacement,
		} {
			if value != "" {
				rule[field] = value
			}
		}
		if own.SourceLabels != nil {
			rule["source_labels"] = own.SourceLabels
		}
		rules = append(rules, rule)
	}
	namespaces := m.Spec.NamespaceSelector.MatchNames
	if namespaces == nil {
		namespaces = []string{m.Metadata.Namespace}
	}
	return scrapeJob{
		"job_name": m.Kind + "/" + m.Metadata.Namespace, "honor_labels": endpoint.HonorLabels, "relabel_configs": rules,
		"kubernetes_sd_configs": []any{map[string]any{
			"role": role, "kubeconfig_file": os.Getenv("KUBECONFIG"), "namespaces": map[string]any{"names": namespaces},
		}},
	}
}

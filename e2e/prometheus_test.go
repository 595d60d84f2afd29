package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"sigs.k8s.io/yaml"

	"valkey-tls-operator/e2e/kit"
)

// prometheus is a real Prometheus on the lab's loopback address, set up by what the chart renders.
type prometheus struct {
	e       *kit.Case
	url     string
	started time.Time
}

type series struct {
	Metric map[string]string
	// Values of a range query are pairs of a time and a number as text.
	Values [][2]any
}

type relabeling = map[string]any

// rendered decodes the one object that a monitoring template gives for the operator's release.
func rendered(e *kit.Case, option, template string, into any) {
	release := e.Operator().Release
	text, err := kit.Helm("template", release, kit.Chart, "--namespace", release,
		"--set", option+".enabled=true", "--show-only", "templates/"+template)
	e.Must(err)
	e.Must(yaml.Unmarshal([]byte(text), into))
}

// scrapeConfig turns the ServiceMonitor into a job in the way of the Prometheus Operator: its standard target labels,
// which are what could displace a cluster's own, and then the ServiceMonitor's relabelling.
func scrapeConfig(e *kit.Case) map[string]any {
	var monitor struct {
		Metadata struct{ Namespace string }
		Spec     struct {
			Selector  struct{ MatchLabels map[string]string }
			Endpoints []struct {
				Port        string
				HonorLabels bool
				Relabelings []struct {
					Action, Regex, TargetLabel, Replacement string
					SourceLabels                            []string
				}
			}
		}
	}
	rendered(e, "serviceMonitor", "servicemonitor.yaml", &monitor)
	endpoint := monitor.Spec.Endpoints[0]
	discovered := func(name string) []string {
		return []string{"__meta_kubernetes_" + regexp.MustCompile(`\W`).ReplaceAllString(name, "_")}
	}
	rules := []relabeling{{"action": "keep", "source_labels": discovered("endpoint_port_name"), "regex": endpoint.Port}}
	for label, value := range monitor.Spec.Selector.MatchLabels {
		rules = append(rules, relabeling{"action": "keep", "source_labels": discovered("service_label_" + label), "regex": value})
	}
	for label, source := range map[string]string{
		"namespace": "namespace", "service": "service_name", "job": "service_name",
		"pod": "pod_name", "container": "pod_container_name", "endpoint": "endpoint_port_name",
	} {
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
	return map[string]any{
		"job_name": "serviceMonitor", "honor_labels": endpoint.HonorLabels, "relabel_configs": rules,
		"kubernetes_sd_configs": []any{map[string]any{
			"role": "endpoints", "kubeconfig_file": os.Getenv("KUBECONFIG"),
			"namespaces": map[string]any{"names": []string{monitor.Metadata.Namespace}},
		}},
	}
}

// startPrometheus scrapes the case's operator, and evaluates the chart's alerts, every second.
func startPrometheus(e *kit.Case) *prometheus {
	folder := e.TempDir()
	write := func(name string, content any) string {
		text, err := yaml.Marshal(content)
		e.Must(errors.Join(err, os.WriteFile(filepath.Join(folder, name), text, 0o600)))
		return filepath.Join(folder, name)
	}
	var alerts struct{ Spec any }
	rendered(e, "prometheusRule", "prometheusrule.yaml", &alerts)
	config := write("config.yaml", map[string]any{
		"global":         map[string]string{"scrape_interval": "1s", "evaluation_interval": "1s"},
		"rule_files":     []string{write("rules.yaml", alerts.Spec)},
		"scrape_configs": []any{scrapeConfig(e)},
	})

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	e.Must(err)
	address := listener.Addr().String()
	e.Must(listener.Close())
	server := exec.CommandContext(e.Context(), "prometheus", "--config.file", config, "--log.level", "error",
		"--web.listen-address", address, "--storage.tsdb.path", filepath.Join(folder, "data"))
	server.Stderr = e.Output()
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	e.Must(server.Start())
	e.Cleanup(func() { server.Wait() })
	return &prometheus{e: e, url: "http://" + address, started: time.Now()}
}

func (p *prometheus) get(path string, query url.Values, data any) error {
	answer, err := http.Get(p.url + "/api/v1/" + path + "?" + query.Encode())
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	body := struct {
		Status, Error string
		Data          any
	}{Data: data}
	if err := json.NewDecoder(answer.Body).Decode(&body); err != nil || body.Status != "success" {
		return errors.Join(err, fmt.Errorf("Prometheus answered %s: %s", answer.Status, body.Error))
	}
	return nil
}

// await waits until a query gives that many series, and returns them.
func (p *prometheus) await(count int, format string, args ...any) []series {
	p.e.Helper()
	query := fmt.Sprintf(format, args...)
	var data struct{ Result []series }
	p.e.Eventually(fmt.Sprintf("%s gives %d series", query, count), func() error {
		data.Result = nil
		if err := p.get("query", url.Values{"query": {query}}, &data); err != nil || len(data.Result) == count {
			return err
		}
		return fmt.Errorf("it gives %v", data.Result)
	})
	return data.Result
}

// history runs a query for every second since Prometheus started.
func (p *prometheus) history(query string) ([]series, error) {
	unix := func(t time.Time) []string { return []string{strconv.FormatInt(t.Unix(), 10)} }
	var data struct{ Result []series }
	err := p.get("query_range", url.Values{"query": {query}, "start": unix(p.started), "end": unix(time.Now()), "step": {"1"}}, &data)
	return data.Result, err
}

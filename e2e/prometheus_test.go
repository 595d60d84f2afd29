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
	"slices"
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

// startPrometheus scrapes the case's operator, and evaluates the chart's alerts, every second.
func startPrometheus(e *kit.Case) *prometheus {
	return runPrometheus(e, ruleGroups(e, e.Operator()), serviceMonitorJob(e, e.Operator()))
}

// startHastyPrometheus scrapes those releases and their exporters, and has only the exporters' alerts.
// Each minute that they wait or look back is a second, so that a case can see them fire.
func startHastyPrometheus(e *kit.Case, operators ...*kit.OwnOperator) *prometheus {
	var groups []ruleGroup
	var jobs []scrapeJob
	for _, operator := range operators {
		group := ruleGroups(e, operator.Operator)[1]
		group.Name = operator.Release
		for _, rule := range group.Rules {
			for _, field := range []string{"expr", "for"} {
				rule[field] = regexp.MustCompile(`\b(\d+)m\b`).ReplaceAllString(rule[field].(string), "${1}s")
			}
		}
		groups = append(groups, group)
		jobs = append(jobs, serviceMonitorJob(e, operator.Operator), podMonitorJob(e, operator.Operator))
	}
	return runPrometheus(e, groups, jobs...)
}

func runPrometheus(e *kit.Case, groups []ruleGroup, jobs ...scrapeJob) *prometheus {
	folder := e.TempDir()
	write := func(name string, content any) string {
		text, err := yaml.Marshal(content)
		e.Must(errors.Join(err, os.WriteFile(filepath.Join(folder, name), text, 0o600)))
		return filepath.Join(folder, name)
	}
	config := write("config.yaml", map[string]any{
		"global":         map[string]string{"scrape_interval": "1s", "evaluation_interval": "1s"},
		"rule_files":     []string{write("rules.yaml", map[string]any{"groups": groups})},
		"scrape_configs": jobs,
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

// awaitFiring waits until the alert fires, once, with these labels.
func (p *prometheus) awaitFiring(alert, labels string, args ...any) {
	p.e.Helper()
	p.await(1, `ALERTS{alertstate="firing", alertname=%q, %s}`, alert, fmt.Sprintf(labels, args...))
}

// everFired are the sorted names of the alerts that have fired since Prometheus started.
func (p *prometheus) everFired() (fired []string) {
	p.e.Helper()
	found, err := p.history(`ALERTS{alertstate="firing"}`)
	p.e.Must(err)
	for _, alert := range found {
		fired = append(fired, alert.Metric["alertname"])
	}
	slices.Sort(fired)
	return slices.Compact(fired)
}

type loadedRule struct {
	Name, Query, Health, LastError string
	Labels                         struct{ Severity string }
}

// rules are those of the group of that name.
func (p *prometheus) rules(name string) []loadedRule {
	p.e.Helper()
	var data struct {
		Groups []struct {
			Name  string
			Rules []loadedRule
		}
	}
	p.e.Must(p.get("rules", nil, &data))
	for _, group := range data.Groups {
		if group.Name == name && len(group.Rules) > 0 {
			return group.Rules
		}
	}
	p.e.Fatalf("Prometheus has no rule in a group %s", name)
	return nil
}

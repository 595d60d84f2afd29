package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

func TestStatusShowsTheCertificateThatNodesServe(t *testing.T) {
	e := kit.New(t)
	e.Issuer("ca", kit.NewCA("root"))
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, issuerRef: {name: ca}, certificate: {duration: 2h}}}`)
	short := c.AwaitIssued(nil)
	c.AwaitServing(short)
	expectShown(e, c, short, 1, "2/2")
	awaitCertificateLabels(e, c, 1, "Current")

	e.Step("a pause keeps a certificate of 90 days from nodes that have two hours left")
	c.Patch(`{rollout: {paused: true}}`)
	c.Patch(`{tls: {certificate: {duration: 2160h}}}`)
	long := c.AwaitIssued(short)
	status := c.Await("holds revision 2 back", func(s kit.Status) bool { return s.TLS.Revision == 2 && s.Has("Progressing/Paused") })
	e.Must(c.Serves(short))
	expectShown(e, c, short, 1, "0/2")
	awaitCertificateLabels(e, c, 1, "Paused")
	e.Equal("the expiries in TLSReady", timestamps.FindAllString(status.Condition("TLSReady").Message, -1),
		[]string{expiryOf(short), expiryOf(long)})
	expectPluginHeader(e, short, long.Fingerprint()[:12], "revision 2")
	left := onlyRow(e, plugin(e, 0, "status"))["EXPIRES"]
	e.Equal("the plugin's list counts in minutes", strings.HasSuffix(left, "m"), true)

	e.Step("-o wide says why, and which Valkey runs")
	server, err := c.Primary(0).Fields("INFO", "server")
	e.Must(err)
	wide := onlyRow(e, e.Kubectl("get", "vkc", "-o", "wide"))
	e.Equal("REASON", wide["REASON"], "Paused")
	e.Equal("VERSION", wide["VERSION"], server["valkey_version"])
	for _, node := range status.Nodes {
		e.Equal("the version of "+node.Pod, node.Version, server["valkey_version"])
	}

	e.Step("the old certificate counts until the last node has left it")
	record := c.Record()
	c.Patch(`{rollout: {paused: false}}`)
	c.AwaitServing(long)
	halfway := false
	for _, status := range record.Statuses() {
		for _, node := range status.Nodes {
			if node.Fingerprint == short.Fingerprint() {
				e.Equal("the served expiry while "+node.Pod+" is behind", status.TLS.Served.NotAfter.UTC(), short.NotAfter)
				halfway = halfway || status.TLS.UpdatedNodes == 1
			}
		}
	}
	e.Equal("a status had one node on each certificate", halfway, true)
	expectShown(e, c, long, 2, "2/2")
	awaitCertificateLabels(e, c, 2, "Current")
	awaitCertificateEvents(e, c, "ReplacingLeaves", "RotationComplete")

	e.Step("a certificate of another CA waits for the clients")
	c.Patch(`{tls: {rotation: {strategy: Reload, clientTrustDelay: 1h, retireAfter: 1h}}}`)
	c.AwaitSettled()
	e.Issuer("ca", kit.NewCA("new root"))
	foreign := c.AwaitIssued(long)
	c.AwaitPhase("AwaitingClients")
	e.Must(c.Serves(long))
	expectShown(e, c, long, 2, "0/2")
	awaitCertificateLabels(e, c, 2, "AwaitingClients")
	expectPluginHeader(e, long, "revision 3")

	c.Patch(releaseClients)
	c.AwaitServing(foreign)
	expectShown(e, c, foreign, 3, "2/2")
	awaitCertificateLabels(e, c, 3, "RetiringTrust")
	awaitCertificateEvents(e, c, "ReplacingLeaves", "RotationComplete", "ReplacingLeaves", "RotationComplete")
}

func TestAlertsGoByTheCertificateThatNodesServe(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	e.OwnOperator()
	p := startPrometheus(e)
	ca := kit.NewCA("root", kit.Valid(-100*24*time.Hour, 365*24*time.Hour))
	// It is in its last week, but before its last call, which no pause would hold.
	ending, fresh := ca.Leaf(e.Names("c"), kit.Valid(-84*24*time.Hour, 6*24*time.Hour)), ca.Leaf(e.Names("c"))
	e.Secret("tls", ending.Data())
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, existingSecret: tls}}`)
	c.AwaitServing(ending)
	const (
		expiry   = `valkey_operator_certificate_expiry_timestamp_seconds{kind=%q} == %d`
		start    = `valkey_operator_served_certificate_start_timestamp_seconds == %d`
		critical = `ALERTS{alertname="ValkeyCertificateExpiring", severity="critical"}`
	)

	e.Step("the Secret is renewed during a pause")
	c.Patch(`{rollout: {paused: true}}`)
	c.Await("has seen the pause", func(kit.Status) bool { return true })
	e.Secret("tls", fresh.Data())
	p.await(1, expiry, "chain", fresh.NotAfter.Unix())
	p.await(1, expiry, "served", ending.NotAfter.Unix())
	p.await(1, start, ending.NotBefore.Unix())
	// The alert was pending before the renewal, so only a firing one shows that it has lasted.
	p.await(1, `%s and ALERTS{alertstate="firing"}`, critical)
	e.Must(c.Serves(ending))
	e.Equal("the served revision, with no Certificate", c.Status().TLS.Served.Revision, 0)

	e.Step("the alert ends when the nodes have the new certificate")
	c.Patch(`{tls: {rotation: {strategy: Reload}}}`)
	c.AwaitServing(fresh)
	p.await(1, expiry, "served", fresh.NotAfter.Unix())
	p.await(1, start, fresh.NotBefore.Unix())
	p.await(0, `ALERTS{cluster="c"}`)
}

var timestamps = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)

func expiryOf(leaf *kit.Cert) string { return leaf.NotAfter.UTC().Format(time.RFC3339) }

// expectShown checks that status.tls.served and `kubectl get vkc` are about that leaf.
func expectShown(e *kit.Case, c *kit.Cluster, leaf *kit.Cert, revision int, updated string) {
	e.Helper()
	served := c.Status().TLS.Served
	e.Equal("the served fingerprint", served.Fingerprint, leaf.Fingerprint())
	e.Equal("the served serial", strings.TrimLeft(served.Serial, "0"), leaf.SerialNumber.Text(16))
	e.Equal("the served start", served.NotBefore.UTC(), leaf.NotBefore)
	row := onlyRow(e, e.Kubectl("get", "vkc"))
	e.Equal("REVISION", row["REVISION"], fmt.Sprint(revision))
	e.Equal("UPDATED", row["UPDATED"], updated)
	e.Equal("EXPIRES", row["EXPIRES"], expiryOf(leaf))
}

// expectPluginHeader checks that `kubectl valkey status c` tells the served certificate from the one that waits.
func expectPluginHeader(e *kit.Case, served *kit.Cert, next ...string) {
	e.Helper()
	header := map[string]string{}
	for line := range strings.Lines(plugin(e, 0, "status", "c")) {
		label, value, _ := strings.Cut(line, " ")
		header[strings.TrimSuffix(label, ":")] = value
	}
	e.Contains("the line Certificate", header["Certificate"], served.Fingerprint()[:12])
	e.Contains("the line Expiry", header["Expiry"], served.NotAfter.UTC().Format(time.DateOnly))
	e.Contains("the line Next", header["Next"], next...)
}

// awaitCertificateLabels waits for the labels, and then reads them as `kubectl get certificates -L` shows them.
func awaitCertificateLabels(e *kit.Case, c *kit.Cluster, revision int, rollout string) {
	e.Helper()
	want := []string{fmt.Sprint(revision), rollout}
	e.Eventually("the Certificate is labelled", func() error {
		labels := e.MustGet("Certificate", c.Object("tls")).GetLabels()
		return kit.Same("its rollout", []string{labels["valkey.io/served-revision"], labels["valkey.io/rollout"]}, want)
	})
	row := onlyRow(e, e.Kubectl("get", "certificates", "-L", "valkey.io/served-revision,valkey.io/rollout"))
	e.Equal("SERVED-REVISION and ROLLOUT", []string{row["SERVED-REVISION"], row["ROLLOUT"]}, want)
}

// awaitCertificateEvents waits until the nodes' Certificate has just these events, apart from cert-manager's.
func awaitCertificateEvents(e *kit.Case, c *kit.Cluster, reasons ...string) {
	e.Helper()
	// `kubectl describe` finds an object's events by its uid.
	about := meta.ListOptions{FieldSelector: "involvedObject.uid=" + string(e.MustGet("Certificate", c.Object("tls")).GetUID())}
	e.Eventually("the Certificate tells of its rollouts", func() error {
		events, err := kit.Kube.CoreV1().Events(e.Namespace).List(e.Context(), about)
		var ours []string
		for _, event := range events.Items {
			if !strings.HasPrefix(event.Source.Component+event.ReportingController, "cert-manager") {
				ours = append(ours, event.Reason)
			}
		}
		return errors.Join(err, kit.Same("the list of events", ours, reasons))
	})
}

// onlyRow reads a table of one row, from kubectl or the plugin, by its headings.
func onlyRow(e *kit.Case, table string) map[string]string {
	e.Helper()
	lines := strings.Split(strings.TrimSpace(table), "\n")
	e.Must(kit.Same("the number of lines in\n"+table+"\n", len(lines), 2))
	row, rest := map[string]string{}, lines[1]
	columns := regexp.MustCompile(`\S+( \S+)*`).FindAllStringIndex(lines[0], -1)
	for i := len(columns) - 1; i >= 0; i-- {
		start := min(columns[i][0], len(rest))
		row[lines[0][columns[i][0]:columns[i][1]]], rest = strings.TrimSpace(rest[start:]), rest[:start]
	}
	return row
}

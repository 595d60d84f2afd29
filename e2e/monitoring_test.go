package e2e

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

// A cluster with this in its spec has a certificate and a status, and costs no running pod.
const neverScheduled = `scheduling: {nodeSelector: {no-such: node}}`

// These panels, and ValkeyFleetHeld, take a fleet, and so have a case of their own.
const fleetPanels = "The fleet"

// promtool tests how long each alert waits. This case shows that real faults give the series that they wait on.
func TestPrometheusSeesRotationsAndFaults(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	operator := e.OwnOperator()
	p := startPrometheus(e)
	p.await(1, `valkey_operator_leader{instance=%q} == 1`, operator.Leader().Name)
	of := func(cluster string) string { return fmt.Sprintf("namespace=%q, cluster=%q", e.Namespace, cluster) }
	raised := map[string]bool{}
	awaitAlert := func(name, severity, cluster string) {
		e.Helper()
		p.await(1, `count(ALERTS{alertname=%q, severity=%q, %s})`, name, severity, of(cluster))
		raised[name+" "+severity] = true
	}

	ca := kit.NewCA("root")
	e.Issuer("ca", ca)
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, issuerRef: {name: ca}}}`)
	c.AwaitServing(c.AwaitIssued(nil))
	p.await(2, `valkey_operator_node_certificate_stale{%s} == 0`, of("c"))
	p.await(0, `ALERTS{%s}`, of("c"))

	e.Step("a rotation that cannot evict")
	e.Apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: second},
		spec: {maxUnavailable: 0, selector: {matchLabels: {valkey.io/cluster: c}}}}`)
	leaf := c.Renew()
	awaitAlert("ValkeyRotationStuck", "warning", "c")
	awaitAlert("ValkeyStaleCertificate", "warning", "c")
	p.await(1, `valkey_operator_nodes_out_of_date{%s} == 2`, of("c"))
	p.await(1, `valkey_operator_reconcile_errors_total{%s, reason="ApiError"} > 0`, of("c"))
	e.Delete("PodDisruptionBudget", "second")

	e.Step("the rotation, once it is done")
	status := c.AwaitServing(leaf)
	const expiry = "valkey_operator_certificate_expiry_timestamp_seconds"
	p.await(2, `%s{%s, kind="node", pod=~"valkey-c-0-[01]"} == %d`, expiry, of("c"), leaf.NotAfter.Unix())
	p.await(1, `%s{%s, kind="chain", pod=""} == %d`, expiry, of("c"), leaf.NotAfter.Unix())
	p.await(1, `%s{%s, kind="served", pod=""} == %d`, expiry, of("c"), leaf.NotAfter.Unix())
	p.await(1, `%s{%s, kind="root", fingerprint="%.16s"} == %d`, expiry, of("c"), ca.Fingerprint(), ca.NotAfter.Unix())
	p.await(1, `valkey_operator_certificate_start_timestamp_seconds{%s} == %d`, of("c"), leaf.NotBefore.Unix())
	p.await(1, `valkey_operator_certificate_renewal_timestamp_seconds{%s} == %d`, of("c"), status.TLS.RenewalTime.Unix())
	p.await(1, `valkey_operator_nodes_out_of_date{%s} == 0`, of("c"))
	p.await(1, `valkey_operator_rotations_total{%s, result="completed"} == 1`, of("c"))
	p.await(1, `valkey_operator_rotations_total{%s, result="superseded"} == 0`, of("c"))
	p.await(1, `valkey_operator_failovers_total{%s, cause="planned"} == 1`, of("c"))
	p.await(0, `valkey_operator_failovers_total{%s, cause="external"} > 0`, of("c"))
	p.await(1, `valkey_operator_rotation_duration_seconds_count == 1`)
	p.await(1, `valkey_operator_warning{%s, reason="ValkeyVulnerable"} == 1`, of("c"))
	p.await(0, `ALERTS{%s}`, of("c"))

	e.Step("a failover by hand")
	c.Failover(0)
	c.Wake()
	p.await(1, `valkey_operator_failovers_total{%s, cause="external"} == 1`, of("c"))

	e.Step("a good backup, and then none")
	c.Patch(`{backup: {s3: ` + e.Bucket().S3() + `}}`)
	c.AwaitSettled()
	good := c.Backup("good").Await("Completed")
	p.await(1, `valkey_operator_backup_last_success_timestamp_seconds{%s} == %d`, of("c"), good.CompletedAt.Unix())
	c.Patch(`{backup: {schedule: "* * * * * *", s3: {credentialsSecret: absent}}}`)
	awaitAlert("ValkeyBackupFailed", "warning", "c")
	awaitAlert("ValkeyBackupOverdue", "warning", "c")
	c.Patch(`{backup: {schedule: null}}`)
	e.Eventually("only the newest failures are kept", func() error { return kit.Same("over three", len(scheduledBackups(e)) > 3, false) })

	e.Step("faults of certificates")
	e.Cluster("missing", `{shards: 1, tls: {enabled: true, existingSecret: absent}}`)
	e.Secret("old", ca.Leaf(e.Names("expiring"), kit.Valid(-89*24*time.Hour, 24*time.Hour)).Data())
	e.Cluster("expiring", `{shards: 1, tls: {enabled: true, existingSecret: old}, `+neverScheduled+`}`)
	e.Issuer("ending", kit.NewCA("ending", kit.Valid(-89*day, day)))
	e.Cluster("user", `{shards: 1, users: [`+certifiedApp+`],
		tls: {enabled: true, issuerRef: {name: ca}, internalCA: {issuerRef: {name: ending}}}, `+neverScheduled+`}`)
	e.Issuer("doomed", ca)
	late := e.Cluster("late", `{shards: 1, tls: {enabled: true, issuerRef: {name: doomed}}, `+neverScheduled+`}`)
	lateLeaf := late.AwaitIssued(nil)
	e.Delete("Issuer", "doomed")
	late.Patch(fmt.Sprintf(`{tls: {certificate: {renewBefore: %s}}}`, lateLeaf.NotAfter.Sub(lateLeaf.NotBefore)-2*time.Second))
	awaitAlert("ValkeyTLSNotReady", "warning", "missing")
	awaitAlert("ValkeyCertificateExpiring", "warning", "expiring")
	awaitAlert("ValkeyCertificateExpiring", "critical", "expiring")
	awaitAlert("ValkeyDegraded", "warning", "expiring")
	awaitAlert("ValkeyUserCertificateExpiring", "critical", "user")
	awaitAlert("ValkeyRenewalOverdue", "warning", "late")

	e.Step("every copy of a shard is lost")
	e.Must(kit.Write(c.Target()))
	allowPods := forbidNewPods(e)
	e.Must(kit.Kube.CoreV1().Pods(e.Namespace).DeleteCollection(e.Context(), meta.DeleteOptions{},
		meta.ListOptions{LabelSelector: "valkey.io/cluster=c"}))
	awaitAlert("ValkeyDegraded", "critical", "c")
	e.AwaitGone("Pod", c.Object("0-0"))
	e.AwaitGone("Pod", c.Object("0-1"))
	allowPods()
	awaitAlert("ValkeyDataLost", "critical", "c")

	board := dashboardOf(e, "valkey-tls-operator.json")
	e.Equal("what the variables offer", board.offers(p), []string{e.Namespace, "c", "expiring", "late", "missing", "user"})
	_, panels := board.split(fleetPanels)
	panels.expectData(p)

	e.Step("a cluster's series go with it")
	e.Delete("ValkeyCluster", "c")
	e.Delete("ValkeyCluster", "missing")
	p.await(0, `{namespace=%q, cluster=~"c|missing"}`, e.Namespace)
	p.await(4, `valkey_operator_condition{%s}`, of("late"))

	e.Step("the operator is down")
	for _, rule := range p.rules("valkey-tls-operator") {
		e.Equal("the health of "+rule.Name+" "+rule.LastError, rule.Health, "ok")
		if rule.Name == "ValkeyFleetHeld" {
			continue
		}
		if rule.Name != "ValkeyOperatorDown" {
			e.Equal("a fault raised "+rule.Name+" "+rule.Labels.Severity, raised[rule.Name+" "+rule.Labels.Severity], true)
			continue
		}
		// It looks back for minutes.
		hasty := regexp.MustCompile(`\[\w+:\w+\]`).ReplaceAllString(rule.Query, "[4s:1s]")
		p.await(0, "%s", hasty)
		operator.Stop()
		p.await(1, "%s", hasty)
	}
}

func TestPrometheusSeesAFleetThatWaitsAndIsHeld(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator("fleet.maxConcurrentRestarts=1", "fleet.paused=true")
	fleet, _ := fleetExpiringIn(e, 40, 41, 42, 43)
	p := startPrometheus(e)
	allowPods := forbidNewPods(e)
	for _, member := range fleet {
		member.renew()
	}
	p.await(4, `valkey_operator_fleet_turn{turn="Queued"} and on () valkey_operator_fleet_paused == 1`)
	p.await(0, `ALERTS{alertname="ValkeyFleetHeld"}`)

	e.Step("three get stuck, and the fourth waits with an old certificate and no alert of its own")
	operator.Install("fleet.paused=false")
	p.await(1, `ALERTS{alertname="ValkeyFleetHeld", namespace=%q}`, operator.Release)
	p.await(1, `valkey_operator_condition{cluster="r3", type="Progressing", reason="Queued"} == 1`)
	p.await(2, `valkey_operator_node_certificate_stale{cluster="r3"} == 1`)
	p.await(0, `ALERTS{cluster="r3"}`)
	panels, _ := dashboardOf(e, "valkey-tls-operator.json").split(fleetPanels)
	panels.expectData(p)

	e.Step("they recover")
	allowPods()
	p.await(1, `valkey_operator_fleet_held == 0 unless on () ALERTS{alertname="ValkeyFleetHeld"}`)
}

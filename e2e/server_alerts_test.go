package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	core "k8s.io/api/core/v1"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

const withExporter = `exporter: {enabled: true}`

func namespacedOperator(e *kit.Case, values ...string) *kit.OwnOperator {
	return e.OwnOperator(append(values, "watchNamespaces={"+e.Namespace+"}")...)
}

// limitMemory sets a node's maxmemory so that it uses this share of it.
func limitMemory(e *kit.Case, node kit.Node, percent int) {
	e.Helper()
	memory, err := node.Fields("INFO", "memory")
	e.Must(err)
	used, err := strconv.Atoi(memory["used_memory"])
	e.Must(err)
	e.Must(node.Do("CONFIG", "SET", "maxmemory", used*100/percent).Err())
}

// fillMemory brings a node near its maxmemory, with one key that never expires.
func fillMemory(e *kit.Case, node kit.Node) {
	e.Helper()
	e.Must(node.Do("SETRANGE", "large", 20<<20, ".").Err())
	limitMemory(e, node, 95)
}

// repeat does something on one connection to a node, that many times a second, until the result is called.
func repeat(e *kit.Case, node kit.Node, perSecond time.Duration, do func(*redis.Client) error) (stop func()) {
	client, stopped, ended := node.Client(), make(chan struct{}), make(chan error, 1)
	go func() {
		defer client.Close()
		var err error
		for tick := time.Tick(time.Second / perSecond); err == nil; err = do(client) {
			select {
			case <-tick:
			case <-stopped:
				ended <- nil
				return
			}
		}
		ended <- err
	}()
	stop = sync.OnceFunc(func() { close(stopped); e.Equal("the error in repeating", <-ended, nil) })
	e.Cleanup(stop)
	return stop
}

func TestThePodMonitorScrapesEveryKind(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	operator := namespacedOperator(e)
	v := e.MakeWithAdmin(kit.Valkey, "v", `replicas: 1, `+withExporter)
	pool := e.Pool("p", `{shards: 2, replicas: 0, `+withExporter+`}`)
	c := e.Cluster("c", `{shards: 1, `+withExporter+`}`)
	p := startHastyPrometheus(e, operator)
	for _, resource := range []*kit.Cluster{v, pool, c} {
		resource.AwaitSettled()
	}

	e.Step("each exporter's series say whose they are, in the operator's words")
	p.await(2, `redis_up{resource="Valkey", cluster="v", shard="0", pod=~"valkey-v-[01]"} == 1`)
	p.await(1, `redis_up{resource="ValkeyPool", cluster="p", shard="1", pod="valkey-p-1-0", instance="valkey-p-1-0"} == 1`)
	p.await(1, `redis_up{resource="", cluster="c", shard="0", pod="valkey-c-0-0"} == 1`)
	p.await(5, `redis_up == 1 and on (namespace, resource, cluster) valkey_operator_condition{type="Ready"}`)

	e.Step("a switchover breaks no series")
	v.Switchover()
	p.await(1, `redis_instance_info{cluster="v", role="master", pod=%q}`, v.Primary(0).Name)
	p.await(5, `count_over_time(redis_up[1h])`)
	p.await(0, `ALERTS`)

	e.Step("one shard fills up")
	fillMemory(e, v.Primary(0))
	p.awaitFiring("ValkeyMemoryNearLimit", `namespace=%q, resource="Valkey", cluster="v", shard="0"`, e.Namespace)
	p.await(1, `ALERTS`)
}

func TestThePodMonitorLeavesOtherPodsAlone(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := namespacedOperator(e)
	v := e.Valkey("v", `{replicas: 1, sentinel: {replicas: 3}, `+withExporter+`}`)
	v.AwaitSettled()
	stranger := fmt.Sprintf(`image: %q, ports: [{name: metrics, containerPort: 9121}],
		securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`, v.Primary(0).Spec.Containers[1].Image)
	pod := func(namespace, labels string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: stranger, namespace: %s, labels: {%s}},
			spec: {securityContext: {runAsNonRoot: true, runAsUser: 999, seccompProfile: {type: RuntimeDefault}},
			containers: [{name: metrics-exporter, %s}]}}`, namespace, labels, stranger)
	}

	e.Step("beside the Sentinels: somebody else's exporter, one in a namespace that is not watched, and a sidecar")
	unwatched := e.OtherNamespace()
	e.Apply(pod(e.Namespace, `app.kubernetes.io/name: valkey`))
	e.Apply(pod(unwatched.Namespace, `app.kubernetes.io/managed-by: valkey-tls-operator`))
	e.Cluster("sidecar", `{shards: 1, containers: [{name: other, `+stranger+`}]}`).AwaitSettled()
	e.Kubectl("wait", "pod/stranger", "--for=condition=Ready", "--timeout=5m")
	unwatched.Kubectl("wait", "pod/stranger", "--for=condition=Ready", "--timeout=5m")

	p := startHastyPrometheus(e, operator)
	p.await(2, `redis_up{cluster="v"} == 1`)
	p.await(2, `count_over_time(up{cluster="v"}[1h]) > 20`)
	p.await(2, `up{endpoint="metrics"}`)
	e.Equal("what has fired", p.everFired(), []string(nil))
}

func TestOfTwoReleasesOnlyTheOneThatManagesAResourceAlerts(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	first := namespacedOperator(e, "prometheusRule.alertLabels.release=first")
	a := e.Cluster("a", `{shards: 1, `+withExporter+`}`)
	second := namespacedOperator(e, "prometheusRule.alertLabels.release=second")
	b := e.Cluster("b", `{shards: 1, `+withExporter+`}`)
	a.AwaitSettled()
	b.AwaitSettled()
	p := startHastyPrometheus(e, first, second)
	p.await(4, `redis_up == 1`)

	fillMemory(e, a.Primary(0))
	fillMemory(e, b.Primary(0))
	p.awaitFiring("ValkeyMemoryNearLimit", `cluster="a", release="first"`)
	p.awaitFiring("ValkeyMemoryNearLimit", `cluster="b", release="second"`)
	p.await(2, `ALERTS`)
}

func TestRealFaultsRaiseEachAlertOfTheExporters(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := namespacedOperator(e)
	c := e.AdminCluster("c", `shards: 1, replicas: 1, persistence: {size: 1Gi}, config: {maxclients: 40}, `+withExporter)
	c.AwaitSettled()
	primary, replica := c.Primary(0), c.Replica(0)
	p := startHastyPrometheus(e, operator)
	p.await(2, `redis_up == 1 and on (cluster) valkey_operator_hibernated`)
	run := func(node kit.Node, commands ...string) {
		e.Helper()
		for _, command := range commands {
			e.Must(node.Do(words(command)...).Err())
		}
	}
	shell := func(node kit.Node, script string) { e.Helper(); e.Kubectl("exec", node.Name, "--", "sh", "-c", script) }
	raised := map[string]bool{}
	// Nothing else may fire beside it, and it must end once the fault is mended.
	expectOnly := func(alert, pod string, mend func()) {
		e.Helper()
		p.awaitFiring(alert, `namespace=%q, cluster="c", shard="0", pod=%q`, e.Namespace, pod)
		p.await(1, `ALERTS{alertstate="firing"}`)
		raised[alert] = true
		mend()
		p.await(0, `ALERTS`)
	}

	e.Step("a healthy cluster under load, with no maxmemory")
	writes := c.LoadWith(c.Target(), load.Options{Rate: 200})
	run(primary, "SET brief . PX 1")
	p.await(2, `count_over_time(redis_up[1h]) > 20`)
	writes.ExpectClean()
	e.Equal("what has fired", p.everFired(), []string(nil))

	// It would mend some of what follows, and these alerts must not need it.
	operator.Stop()

	e.Step("memory is nearly full, and no key may be evicted, or none expires")
	fillMemory(e, primary)
	expectOnly("ValkeyMemoryNearLimit", "", func() { run(primary, "CONFIG SET maxmemory-policy allkeys-lru") })
	run(primary, "CONFIG SET maxmemory-policy volatile-lru")
	expectOnly("ValkeyMemoryNearLimit", "", func() { run(primary, "FLUSHALL SYNC") })

	e.Step("a full cache that evicts a little is well, and one that keeps nothing for long is not")
	// That is 20 keys for each second of an hour.
	run(primary, "CONFIG SET maxmemory 0 maxmemory-policy allkeys-random", "DEBUG POPULATE 72000 old 500")
	limitMemory(e, primary, 100)
	addKey := func(client *redis.Client) error {
		return client.Set(context.Background(), rand.Text(), strings.Repeat(".", 500), 0).Err()
	}
	stop := repeat(e, primary, 5, addKey)
	p.await(1, `rate(redis_evicted_keys_total[10s]) > 1 and rate(redis_evicted_keys_total[10s] offset 20s) > 1`)
	e.Equal("what has fired", p.everFired(), []string{"ValkeyMemoryNearLimit"})
	stop()
	expectOnly("ValkeyEvictingFast", "", repeat(e, primary, 200, addKey))
	run(primary, "CONFIG SET maxmemory 0", "FLUSHALL SYNC")

	e.Step("a replica stays linked and applies nothing")
	run(replica, "CLIENT PAUSE 300000 WRITE")
	run(primary, "SETRANGE large 1000 "+strings.Repeat(".", 100_000))
	expectOnly("ValkeyReplicationLagging", "", func() { run(replica, "CLIENT UNPAUSE") })

	e.Step("a replica cannot link")
	password := replica.Config("primaryauth")
	run(replica, "CONFIG SET primaryauth wrong", "CLIENT KILL TYPE primary")
	expectOnly("ValkeyReplicationLagging", "", func() { run(replica, "CONFIG SET primaryauth "+password) })

	e.Step("a connection is refused now and then")
	expectOnly("ValkeyConnectionsRefused", primary.Name, repeat(e, primary, 1, func(client *redis.Client) error {
		full := client.ConfigSet(context.Background(), "maxclients", "1").Err()
		refused := kit.Same("refused", primary.Do("PING").Err() != nil, true)
		return errors.Join(full, refused, client.ConfigSet(context.Background(), "maxclients", "40").Err())
	}))

	e.Step("every connection is taken, and the exporter gets none")
	release := takeEveryConnection(e, primary)
	p.await(1, `max_over_time(redis_up[15s]) == 0`)
	expectOnly("ValkeyConnectionsRefused", primary.Name, release)
	e.Equal("a full server was taken for one that is down", slices.Contains(p.everFired(), "ValkeyExporterDown"), false)

	e.Step("a snapshot fails, and then a rewrite of the AOF")
	p.await(2, `redis_aof_last_write_status == 1`)
	shell(replica, "rm -f /data/dump.rdb && mkdir /data/dump.rdb")
	run(replica, "BGSAVE SCHEDULE")
	expectOnly("ValkeyPersistenceFailing", replica.Name, func() { shell(replica, "rmdir /data/dump.rdb"); run(replica, "BGSAVE SCHEDULE") })
	shell(primary, "chmod u-w /data/appendonlydir")
	e.Equal("the rewrite began", primary.Do("BGREWRITEAOF").Err() == nil, false)
	expectOnly("ValkeyPersistenceFailing", primary.Name, func() { shell(primary, "chmod u+w /data/appendonlydir"); run(primary, "BGREWRITEAOF") })

	e.Step("the exporter is locked out, and then its server hangs")
	variables := replica.Spec.Containers[1].Env
	user := variables[slices.IndexFunc(variables, func(v core.EnvVar) bool { return v.Name == "REDIS_USER" })].Value
	run(replica, "ACL SETUSER "+user+" off")
	expectOnly("ValkeyExporterDown", replica.Name, func() { run(replica, "ACL SETUSER "+user+" on") })
	expectOnly("ValkeyExporterDown", replica.Name, c.Freeze(replica.Pod))

	for _, rule := range p.rules(operator.Release) {
		e.Equal("a fault raised "+rule.Name, raised[rule.Name], true)
	}
	board := dashboardOf(e, "valkey-tls-operator-servers.json")
	e.Equal("what the variables offer", board.offers(p), []string{e.Namespace, "c"})
	board.expectData(p)
}

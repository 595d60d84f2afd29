package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// withSentinels are the fields of the smallest resource that has them.
const withSentinels = `replicas: 1, sentinel: {}`

// bothClients are a plain client, or a Ring, on the client Services, and one that asks the Sentinels.
type bothClients struct{ plain, bySentinel *kit.Load }

func loadBoth(e *kit.Case, c *kit.Cluster, options load.Options) bothClients {
	e.Helper()
	return bothClients{c.LoadWith(c.Target(), options), c.LoadWith(c.SentinelTarget(), options)}
}

func (b bothClients) expectClean() {
	b.plain.ExpectClean()
	b.bySentinel.ExpectClean()
}

// expectNoLoss also shows that both are writing again.
func (b bothClients) expectNoLoss() {
	b.plain.AwaitWrites()
	b.bySentinel.AwaitWrites()
	b.plain.ExpectNoLoss()
	b.bySentinel.ExpectNoLoss()
}

func TestSentinelsServeBothKindsOfClient(t *testing.T) {
	e := kit.New(t)
	c := issued(e, kit.Valkey, withSentinels)
	keys, writes := c.Fill(200, 0), loadBoth(e, c, kit.Reconnecting)
	record, kept, quorum := c.Record(), c.KeepSentinels(), c.QuorumHolds()
	e.Equal("status.sentinel", fmt.Sprint(c.Status().Sentinel.Ready, " ", c.Status().Sentinel.Quorum), "3/3 2")
	e.Equal("the format", storedFormat(e, c), 2)

	e.Step("the binding gives the Service, and the names by which Sentinels tell of each other verify too")
	e.Equal("sentinel-nodes", c.SentinelTarget().Address, fmt.Sprintf("%s.%s.svc.%s:26379", c.Object("sentinel"), e.Namespace, kit.ClusterDomain))
	for _, sentinel := range c.MustSentinels() {
		target := c.SentinelTarget()
		target.Address = c.Host(sentinel.Name) + ":26379"
		clientOf(e, target)
	}

	e.Step("Sentinels need their password, which only asks")
	expectSentinelsOnlyAnswer(e, c)

	e.Step("a renewal replaces no pod")
	renewWithSentinels(e, c)

	e.Step("a planned switch, there and back")
	switchOnce(e, c)
	switchOnce(e, c)
	e.Must(errors.Join(quorum(), kept(), record.NoRestart(), record.AlwaysReady()))
	writes.expectClean()

	if kit.Lab == "" {
		return
	}
	e.Step("the primary is killed; the Sentinels decide, and the client Service follows")
	writes, s := loadBoth(e, c, confirmedWrites), succession{c, c.Primary(0), c.Replica(0)}
	c.Crash(s.old.Pod)
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, s.heir.ID)
	c.AwaitEvent("FailedOver", s.heir.Name, "Sentinel")
	keys.ExpectIntact()
	writes.expectNoLoss()
}

// switchOnce has one shard switch over under a Sentinel client that keeps its connections and never retries.
func switchOnce(e *kit.Case, c *kit.Cluster, shard ...int) {
	e.Helper()
	strict := c.LoadWith(c.SentinelTarget(), load.Options{NoRetry: true, Rate: 100})
	c.Switchover(shard...)
	strict.AwaitWrites()
	report := strict.ExpectNoLoss()
	closed := report.Connections - len(c.PrimaryNames())
	if closed != 1 || report.Errors > 1 || report.ReadOnly > 0 {
		e.Errorf("want one closed connection and nothing else, got %s\n%s", report, strings.Join(report.ErrorSamples, "\n"))
	}
}

func expectSentinelsOnlyAnswer(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	for _, sentinel := range c.MustSentinels() {
		for password, refusal := range map[string]string{"": "NOAUTH", c.Target().Password: "WRONGPASS"} {
			e.Contains("the answer to a stranger", fmt.Sprint(askWith(e, sentinel, password)), refusal)
		}
		for _, command := range []string{
			"SENTINEL SET c quorum 1", "SENTINEL FAILOVER c", "SENTINEL REMOVE c", "SENTINEL RESET c",
			"SENTINEL MONITOR other " + c.Host(c.Object("0")) + " 6379 1", "SENTINEL CONFIG GET sentinel-pass",
			"SENTINEL IS-MASTER-DOWN-BY-ADDR " + c.Host(c.Object("0")) + " 6379 0 *",
			"PUBLISH __sentinel__:hello x", "ACL LIST", "SHUTDOWN",
		} {
			e.Contains("the answer to "+command, fmt.Sprint(sentinel.Do(words(command)...).Err()), "NOPERM")
		}
		e.Must(sentinel.Do("SUBSCRIBE", "+switch-master").Err())
	}
}

func askWith(e *kit.Case, sentinel kit.Sentinel, password string) error {
	client := sentinel.ClientWith(password)
	defer client.Close()
	return client.Do(e.Context(), "SENTINEL", "MASTERS").Err()
}

// renewWithSentinels returns the new leaf once nodes and Sentinels serve it, and their links have been made again.
func renewWithSentinels(e *kit.Case, c *kit.Cluster) *kit.Cert {
	e.Helper()
	leaf := c.Renew()
	c.AwaitServing(leaf)
	c.Relink()
	awaitSentinelsShown(e, c, leaf)
	return leaf
}

// awaitSentinelsShown checks that status, ValkeyNodes, metrics and the plugin show each Sentinel with the leaf.
func awaitSentinelsShown(e *kit.Case, c *kit.Cluster, leaf *kit.Cert) {
	e.Helper()
	var want, inStatus []string
	for _, sentinel := range c.MustSentinels() {
		want = append(want, fmt.Sprint(sentinel.Name, " sentinel ", leaf.Fingerprint(), " ", expiryOf(leaf)))
		labels := []string{fmt.Sprintf("namespace=%q", e.Namespace), fmt.Sprintf("pod=%q", sentinel.Name)}
		e.Eventually("metrics show "+sentinel.Name, func() error {
			return errors.Join(
				e.Operator().Reports(leaf.NotAfter.Unix(), "valkey_operator_certificate_expiry_timestamp_seconds", labels...),
				e.Operator().Reports(0, "valkey_operator_node_certificate_stale", labels...))
		})
	}
	for _, gauge := range []string{"valkey_operator_sentinels_in_touch", "valkey_operator_sentinels_wanted"} {
		e.Eventually(gauge+" counts them", func() error {
			return e.Operator().Reports(int64(len(want)), gauge, fmt.Sprintf("namespace=%q", e.Namespace))
		})
	}
	for _, node := range c.Status().Sentinel.Nodes {
		inStatus = append(inStatus, fmt.Sprint(node.Pod, " ", node.Role, " ", node.Fingerprint, " ", node.NotAfter.UTC().Format(time.RFC3339)))
	}
	e.Equal("status.sentinel.nodes", inStatus, want)
	e.Equal("the length of status.nodes", len(c.Status().Nodes), len(c.MustPods()))
	e.Eventually("ValkeyNodes show the Sentinels", func() error { return kit.Same("the list", sentinelNodes(e), want) })
	e.Equal("the Sentinels in kubectl get vkn", strings.Count(e.Kubectl("get", "vkn"), " sentinel "), len(want))
	e.Equal("pods that the plugin shows as current",
		strings.Count(plugin(e, 0, "status", c.Name), leaf.Fingerprint()[:12]+" current"), len(want)+len(c.MustPods()))
}

func sentinelNodes(e *kit.Case) (rows []string) {
	for _, node := range e.List(kit.ValkeyNode) {
		if strings.Contains(node.GetName(), "-sentinel-") {
			rows = append(rows, strings.Join([]string{node.GetName(), node.Field("status.role"),
				node.Field("status.certificate.fingerprint"), node.Field("status.certificate.notAfter")}, " "))
		}
	}
	return rows
}

func TestSentinelsOfAPool(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c := issued(e, kit.ValkeyPool, `shards: 1, `+withSentinels)
	kept, quorum := c.KeepSentinels(), c.QuorumHolds()
	awaitNames := func(names string) {
		e.Helper()
		c.AwaitSettled()
		e.Eventually("the binding and the Sentinels have "+names, func() (err error) {
			for _, sentinel := range c.MustSentinels() {
				shards, failure := sentinel.Do("SENTINEL", "MASTERS").Slice()
				err = errors.Join(err, failure, kit.Same("the shards of "+sentinel.Name, len(shards), len(strings.Split(names, ","))))
			}
			return errors.Join(err, kit.Same("sentinel-names", c.SentinelTarget().Names, names))
		})
	}

	e.Step("a new shard is monitored too")
	c.Patch(`{shards: 2}`)
	awaitNames("c-0,c-1")
	keys, writes := c.Fill(200, 0), loadBoth(e, c, kit.Reconnecting)

	e.Step("a planned switch of one shard")
	switchOnce(e, c, 1)
	writes.expectClean()

	e.Step("with no operator, one shard fails over and the other is left alone")
	other := c.Primary(0)
	failOverAlone(e, operator, c, 1)
	e.Equal("the primary of shard 0", c.Primary(0).ID, other.ID)
	keys.ExpectIntact()

	e.Step("a shard that goes is forgotten")
	c.Patch(`{shards: 1}`)
	c.Annotate("valkey.io/discard-shards", awaitDiscardToken(e, c))
	e.AwaitGone("StatefulSet", c.ShardObject(1))
	awaitNames("c-0")
	e.Must(errors.Join(quorum(), kept()))
}

func TestSentinelsComeAndGoUnderLoad(t *testing.T) {
	e := kit.NewSlow(t)
	c := issued(e, kit.Valkey, `replicas: 1`)
	keys, plain, record, first := c.Fill(200, 0), c.Load(), c.Record(), c.AwaitIssued(nil)

	e.Step("they are added to a running Valkey, whose certificate gains their Service")
	c.Patch(`{sentinel: {}}`)
	leaf := c.AwaitIssued(first)
	c.AwaitServing(leaf)
	bySentinel, quorum := c.LoadBySentinel(), c.QuorumHolds()

	// A resource counts as settled only once each Sentinel lists exactly the pods that there are.
	for _, size := range []struct{ sentinels, quorum int }{{5, 3}, {3, 2}} {
		e.Step("to %d Sentinels", size.sentinels)
		c.Patch(fmt.Sprintf(`{sentinel: {replicas: %d}}`, size.sentinels))
		c.AwaitSettled()
		e.Equal("the quorum in status", c.AwaitServing(leaf).Sentinel.Quorum, size.quorum)
		expectSetting(e, c, "quorum", fmt.Sprint(size.quorum))
		awaitSentinelsShown(e, c, leaf)
	}
	e.Must(record.NoRestart())

	e.Step("a replica comes, the primary changes, and a replica goes")
	c.Patch(`{replicas: 2}`)
	c.AwaitSettled()
	switchOnce(e, c)
	c.Patch(`{replicas: 1}`)
	c.AwaitSettled()
	e.Must(quorum())
	bySentinel.ExpectClean()

	e.Step("they are removed, and leave nothing")
	nodes := c.Record()
	c.Patch(`{sentinel: null}`)
	for _, kind := range []string{"StatefulSet", "Service", "PodDisruptionBudget", "Secret"} {
		e.AwaitGone(kind, c.Object("sentinel"))
	}
	c.AwaitSettled()
	e.Eventually("nothing tells of them", func() error {
		return errors.Join(kit.Same("their ValkeyNodes", len(sentinelNodes(e)), 0), kit.Same("status.sentinel", c.Status().Sentinel.Ready, ""),
			kit.Same("the binding's addresses", c.SentinelTarget().Address, ""), kit.Same("the format", storedFormat(e, c), 1))
	})

	e.Step("the nodes no longer wait for Sentinels")
	c.Switchover()
	c.Relink()
	e.Must(errors.Join(nodes.NoRestart(), record.AlwaysReady()))
	plain.ExpectClean()
	if kit.Lab != "" {
		heir := c.Replica(0)
		c.Crash(c.Primary(0).Pod)
		c.AwaitHealed()
		e.Equal("the primary", c.Primary(0).ID, heir.ID)
	}
	keys.ExpectIntact()
}

// expectSetting checks a field of SENTINEL MASTER on every Sentinel.
func expectSetting(e *kit.Case, c *kit.Cluster, name, want string) {
	e.Helper()
	for _, sentinel := range c.MustSentinels() {
		entry, err := sentinel.Entry(0)
		e.Must(err)
		e.Equal(name+" of "+sentinel.Name, entry[name], want)
	}
}

func TestSentinelSettingsAreAppliedRefusedOrNamed(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Valkey("c", `{failover: {after: 7s}, `+withSentinels+`}`)
	c.AwaitSettled()
	writes, kept, quorum := loadBoth(e, c, kit.Reconnecting), c.KeepSentinels(), c.QuorumHolds()
	expectSetting(e, c, "down-after-milliseconds", "7000")

	e.Step("settings reach running Sentinels, even in a pause")
	c.Patch(`{rollout: {paused: true}, sentinel: {config: {down-after-milliseconds: "4000", failover-timeout: "20000"}}}`)
	c.AwaitSettled()
	expectSetting(e, c, "down-after-milliseconds", "4000")
	expectSetting(e, c, "failover-timeout", "20000")

	for _, bad := range []struct{ name, value, asBefore string }{
		{"failover-timeout", "30000\nsentinel set c quorum 1", `"20000"`},
		{"loglevel", "notice\r", "null"},
		{"loglevel\n", "notice", "null"},
		{"notification-script", "/bin/true", "null"},
	} {
		e.Step("%q: %q is refused, and the Sentinels keep what they had", bad.name, bad.value)
		c.Patch(fmt.Sprintf(`{sentinel: {config: {%q: %q}}}`, bad.name, bad.value))
		c.AwaitCondition("Degraded=True/InvalidSpec", "sentinel.config")
		files, err := e.ReadSecret(c.Object("sentinel"))
		e.Must(errors.Join(err, c.Healthy()))
		for name, content := range files {
			e.Equal(name+" has the setting", bytes.Contains(content, []byte("quorum 1")) || bytes.Contains(content, []byte("/bin/true")), false)
		}
		expectSetting(e, c, "failover-timeout", "20000")
		c.Patch(fmt.Sprintf(`{sentinel: {config: {%q: %s}}}`, bad.name, bad.asBefore))
		c.AwaitCondition("Degraded=False")
	}
	e.Must(quorum())

	e.Step("a quorum that needs every Sentinel is named")
	c.Patch(`{rollout: null, sentinel: {quorum: 3}}`)
	awaitWarned(e, c, "QuorumAtRisk")
	c.AwaitSettled()
	expectSetting(e, c, "quorum", "3")
	c.Patch(`{sentinel: {quorum: null}}`)
	awaitNotWarned(e, c, "QuorumAtRisk")
	c.AwaitSettled()
	expectSetting(e, c, "quorum", "2")
	e.Must(kept())
	writes.expectClean()
}

// expectLeastRights checks what a Sentinel's pod holds, and what its user may do on the nodes. The kit must be admin.
func expectLeastRights(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	operators, operatorErr := e.ReadSecret(c.Object("operator"))
	files, err := e.ReadSecret(c.Object("sentinel"))
	e.Must(errors.Join(operatorErr, err))
	for _, entry := range []string{"password", "sentinel-seed"} {
		for name, content := range files {
			e.Equal(name+" holds the operator's "+entry, bytes.Contains(content, operators[entry]), false)
		}
	}
	for _, sentinel := range c.MustSentinels() {
		var secrets []string
		for _, volume := range sentinel.Spec.Volumes {
			if volume.Secret != nil {
				secrets = append(secrets, volume.Secret.SecretName)
			}
			e.Equal("volume "+volume.Name+" is projected", volume.Projected != nil, false)
		}
		for _, container := range slices.Concat(sentinel.Spec.InitContainers, sentinel.Spec.Containers) {
			e.Equal("the sources of envFrom", len(container.EnvFrom), 0)
			for _, variable := range container.Env {
				if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
					secrets = append(secrets, variable.ValueFrom.SecretKeyRef.Name)
				}
			}
		}
		e.Equal("the Secrets of "+sentinel.Name, slices.Compact(secrets), []string{c.Object("sentinel")})
	}

	for _, node := range c.MustNodes() {
		user := userOfSentinels(e, c, node)
		for command, allowed := range map[string]bool{
			"PING": true, "INFO": true, "PUBLISH __sentinel__:hello x": true,
			"GET a": false, "SET a b": false, "FLUSHALL": false, "PSYNC ? -1": false, "PUBLISH news x": false,
			"CONFIG GET primaryauth": false, "CONFIG SET maxmemory 1": false, "ACL LIST": false, "SHUTDOWN": false,
		} {
			e.Must(mayRun(node, user, command, allowed))
		}
	}
}

// userOfSentinels is the name under which they log in to that node.
func userOfSentinels(e *kit.Case, c *kit.Cluster, node kit.Node) string {
	e.Helper()
	clients, err := node.Do("CLIENT", "LIST", "IP", c.MustSentinels()[0].Status.PodIP).Text()
	_, rest, found := strings.Cut(clients, " user=")
	e.Must(errors.Join(err, kit.Same("a Sentinel is connected", found, true)))
	return strings.Fields(rest)[0]
}

func mayRun(node kit.Node, user, command string, allowed bool) error {
	verdict, err := node.Do(append([]any{"ACL", "DRYRUN", user}, words(command)...)...).Text()
	return errors.Join(err, kit.Same("on "+node.Name+", a Sentinel may "+command, verdict == "OK", allowed))
}

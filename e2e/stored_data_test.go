package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

const (
	onAVolume   = `persistence: {size: 1Gi, reclaimPolicy: Delete}`
	onSnapshots = onAVolume + `, config: {appendonly: "no", save: "3600 1"}`
)

// Valkey replays the AOF's transactions, which is also how it stores scripts, with the rights of default.
func TestTransactionsAndScriptsOutliveARestartUnderUsers(t *testing.T) {
	e := kit.New(t)
	c := e.Cluster("c", `{shards: 1, `+onAVolume+`}`)
	c.AwaitSettled()
	anybody := c.WithPassword("", "")
	early := c.Primary(0).ClientAs(anybody)
	defer early.Close()
	e.Must(early.DBSize(e.Context()).Err())
	writeFiveAndRestart := func(tag string) {
		e.Helper()
		node, key := c.Primary(0), func(n int) string { return fmt.Sprintf("{%s}%d", tag, n) }
		client, before := node.Client(), node.KeyCount()
		defer client.Close()
		_, err := client.TxPipelined(e.Context(), func(multi redis.Pipeliner) error {
			multi.Set(e.Context(), key(1), "v", 0)
			multi.Set(e.Context(), key(2), "v", 0)
			return nil
		})
		const script = `redis.call("SET", KEYS[1], "v"); return redis.call("SET", KEYS[2], "v")`
		e.Must(errors.Join(err, node.Do("EVAL", script, 2, key(3), key(4)).Err(), node.Do("SET", key(5), "v").Err()))
		c.ReplacePod(node.Name)
		c.AwaitHealed()
		e.Equal("the number of keys", c.Primary(0).KeyCount(), before+5)
	}

	e.Step("the first user switches default off, also for a connection that is open")
	password := newPasswords(e, "c-users", "admin")["admin"]
	setUsers(c, adminUser)
	c.User, c.Password = "admin", password
	c.AwaitSettled()
	e.Equal("the open connection is served", early.DBSize(e.Context()).Err() == nil, false)
	writeFiveAndRestart("off")
	e.Must(c.Answers(anybody, "NOAUTH", "DBSIZE"))

	e.Step("default is listed, with no right to write")
	setUsers(c, adminUser, `{name: default, nopass: true, commands: {allow: [ping]}}`)
	c.AwaitSettled()
	writeFiveAndRestart("listed")
	e.Must(errors.Join(c.Answers(anybody, "PONG", "PING"), c.Answers(anybody, "NOPERM", "DBSIZE")))
}

func TestAForceDeletedPrimaryNeverSharesItsVolume(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, replicas: 1, `+onAVolume+`}`)
	c.AwaitSettled()
	writes := c.LoadWith(c.Target(), load.Options{Wait: 1, Rate: 200})

	for round := range 4 {
		old := c.Primary(0)
		e.Step("round %d: %s is deleted by force, and its server runs on for a moment", round, old.Name)
		e.Must(kit.Kube.CoreV1().Pods(e.Namespace).Delete(e.Context(), old.Name, *meta.NewDeleteOptions(0)))
		lastAnswer := lastAnswerOf(old)
		c.AwaitReplaced(old.Pod)
		c.AwaitHealed()
		// A write is lost in only some of the rounds in which the servers overlap.
		if overlap := lastAnswer.Sub(serverStartOf(e, old.Name)); overlap > 0 {
			e.Errorf("the new server started %s before the old one's last answer", overlap)
		}
		writes.AwaitWrites()
	}
	writes.ExpectNoLoss()
}

// lastAnswerOf waits until a server stops answering, and gives a time at which it still ran.
func lastAnswerOf(node kit.Node) (last time.Time) {
	for deadline := time.Now().Add(kit.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		asked := time.Now()
		if node.Do("PING").Err() != nil {
			break
		}
		last = asked
	}
	return last
}

func serverStartOf(e *kit.Case, pod string) time.Time {
	e.Helper()
	for line := range strings.Lines(e.Kubectl("logs", "--timestamps", pod)) {
		if strings.Contains(line, "Valkey is starting") {
			at, err := time.Parse(time.RFC3339Nano, strings.Fields(line)[0])
			e.Must(err)
			return at
		}
	}
	e.Fatalf("the log of %s shows no start", pod)
	return time.Time{}
}

func TestAnOldSnapshotDoesNotWipeTheReplica(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	operator := e.OwnOperator()
	c := e.Cluster("c", `{shards: 1, replicas: 1, `+onSnapshots+`}`)
	c.AwaitSettled()
	primary, heir := c.Primary(0), c.Replica(0)
	saved := c.Fill(100, 0)
	e.Must(primary.Do("SAVE").Err())
	unsaved := c.Fill(100, 0)
	all := heir.KeyCount()

	e.Step("with no operator, the primary is killed, returns with its snapshot, and does not lead")
	operator.Stop()
	c.Crash(primary.Pod)
	e.Consistently(5*time.Second, "the replica keeps its keys, and the primary takes no write", func() error {
		return errors.Join(
			kit.Same("the replica's keys", heir.KeyCount(), all),
			kit.Same("written", primary.Do("SET", "a", "v").Err() == nil, false))
	})
	e.Equal("the primary is Ready", kit.IsReady(c.Primary(0).Pod), false)

	e.Step("the operator finds that the replica has more")
	operator.Start()
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	saved.ExpectIntact()
	unsaved.ExpectIntact()

	e.Step("both die, and now the primary's snapshot is the newer one")
	latest, pods := c.Fill(100, 0), c.MustPods()
	e.Must(heir.Do("SAVE").Err())
	c.Destroy(pods...)
	c.AwaitReplaced(pods...)
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	latest.ExpectIntact()
}

func TestAReplicaTakesOverWhileTheKilledPrimaryStillLoads(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	// With this delay in microseconds, the keys take about as long to load as several gigabytes.
	c := e.Cluster("c", `{shards: 1, replicas: 1, `+onAVolume+`, config: {key-load-delay: 100}}`)
	c.AwaitSettled()
	primary, heir, data := c.Primary(0), c.Replica(0), c.Fill(100_000, 0)

	e.Must(kit.KillContainer(primary.Pod, "server"))
	e.Eventually("the replica takes a write", func() error { return heir.Do("SET", "a", "v").Err() })

	loading, err := primary.Number("persistence", "loading")
	e.Must(err)
	e.Equal("whether the former primary still loads", loading, int64(1))
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	data.ExpectIntact()
}

func TestAPrimaryWithAnOldSnapshotMakesWayForAnElection(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c := e.Cluster("c", `{shards: 3, replicas: 1, `+onSnapshots+`}`)
	c.AwaitSettled()
	primary, heir := c.Primary(0), c.Replica(0)
	e.Must(primary.Do("SAVE").Err())
	keys := c.Fill(200, 0)

	operator.Stop()
	c.Crash(primary.Pod)
	awaitPromoted(e, heir)
	keys.ExpectIntact()

	e.Step("still with no operator, it comes back as a replica")
	e.Eventually("the cluster is whole", c.Healthy)
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	e.Equal("the replica's keys", c.Replica(0).KeyCount(), heir.KeyCount())
}

func TestAStartLoadsTheNewerOfSnapshotAndAOF(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, `+onSnapshots+`}`)
	c.AwaitSettled()
	inSnapshot := c.Fill(100, 0)
	e.Must(c.Primary(0).Do("SAVE").Err())

	e.Step("the AOF is on from the next start, which finds only a snapshot")
	c.Patch(`{rollout: {paused: true}, config: {appendonly: null}}`)
	c.AwaitCondition("Progressing/Paused")
	c.ReplacePod(c.Object("0-0"))
	c.AwaitHealed()
	inSnapshot.ExpectIntact()
	e.Equal("appendonly", c.Primary(0).Config("appendonly"), "yes")

	e.Step("the AOF is switched off, and the server dies before its next snapshot")
	inAOF := c.Fill(100, 0)
	c.Patch(`{config: {appendonly: "no"}}`)
	c.AwaitSettled()
	dieAndReturn := func() {
		e.Helper()
		pod := c.Primary(0).Pod
		c.Destroy(pod)
		c.AwaitReplaced(pod)
		c.AwaitHealed()
	}
	dieAndReturn()
	inSnapshot.ExpectIntact()
	inAOF.ExpectIntact()
	e.Equal("appendonly", c.Primary(0).Config("appendonly"), "no")

	e.Step("the AOF is on again, but the one on the volume is older than the snapshot")
	latest := c.Fill(100, 0)
	e.Must(c.Primary(0).Do("SAVE").Err())
	c.Patch(`{config: {appendonly: null}}`)
	c.AwaitCondition("Progressing/Paused")
	dieAndReturn()
	inAOF.ExpectIntact()
	latest.ExpectIntact()
}

// Valkey writes these settings into nodes.conf as they are, and then cannot read that file.
func TestASpaceInASettingDoesNotBreakNodesConf(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, `+onAVolume+`}`)
	c.AwaitSettled()
	keys, node := c.Fill(100, 0), c.Primary(0)

	for _, setting := range []string{"availability-zone", "cluster-announce-human-nodename"} {
		before := node.Config(setting)
		c.Patch(`{config: {` + setting + `: "rack 1"}}`)
		c.AwaitCondition("Degraded=True/InvalidSpec", setting)
		e.Equal(setting, node.Config(setting), before)
		c.Patch(`{config: {` + setting + `: null}}`)
		c.AwaitCondition("Degraded=False")
	}

	e.Step("a file that already has such a value is mended at the next start")
	e.Must(errors.Join(node.Do("CONFIG", "SET", "availability-zone", "rack 1").Err(), node.Do("CLUSTER", "SAVECONFIG").Err()))
	e.Contains("nodes.conf", e.Kubectl("exec", node.Name, "--", "cat", "/data/nodes.conf"), "rack 1")
	c.ReplacePod(node.Name)
	c.AwaitHealed()
	e.Equal("its id", c.Primary(0).ID, node.ID)
	keys.ExpectIntact()
}

package e2e

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// writeToSource is the application that has yet to move.
func writeToSource(e *kit.Case, source *kit.Redis) *load.Writer {
	writer := load.Start(source.Target(), load.Options{Mixed: true, Rate: 100})
	e.Cleanup(writer.Stop)
	return writer
}

// awaitRelayed waits until a key that the source gets now can be read from c.
func awaitRelayed(e *kit.Case, source *kit.Redis, c *kit.Cluster, key string) {
	e.Helper()
	e.Must(source.Do("SET", key, "relayed").Err())
	app := c.Target().Client()
	defer app.Close()
	e.Eventually("the write is relayed", func() error { return app.Get(e.Context(), key).Err() })
}

// cutOver stops the application, and removes bootstrap while its last writes are still on their way.
func cutOver(e *kit.Case, source *kit.Redis, c *kit.Cluster, writer *load.Writer) {
	e.Helper()
	e.Step("the cut-over")
	resume := source.Link.StallBusiest()
	e.Must(source.Do("RPUSH", "list:small", "the last write").Err())
	writer.Stop()
	c.Patch(`{bootstrap: null}`)
	c.Await("knows of the cut-over", func(kit.Status) bool { return true })
	e.Consistently(2*time.Second, "writes stay closed while some are on their way", func() error {
		return kit.Same("refused", strings.Contains(fmt.Sprint(kit.Write(c.Target())), "NOPERM"), true)
	})
	resume()
	c.AwaitEvent("Normal/CutOver")
	c.Await("follows no more", func(s kit.Status) bool { return s.Bootstrap.Phase == "Completed" && !s.Warns("Following") })
	c.AwaitSettled()

	c.ExpectContents(source.Contents())
	limited, cancel := context.WithTimeout(e.Context(), kit.Patience)
	defer cancel()
	report := writer.Finish(limited, c.Target())
	e.Step("load: %s", report)
	e.Equal("the load on the source was clean, and all of it is here", report.Clean(), true)
	e.Must(kit.Write(c.Target()))
	e.Eventually("the source has no replica", func() error { return kit.Same("their number", source.Info("connected_slaves"), "0") })
	awaitNoJobLogin(e, c)
}

func TestMoveInFromRedisUnderLoad(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	source := e.StartRedis(nil)
	source.FillEveryType()
	writer := writeToSource(e, source)
	e.Issuer("ca", kit.NewCA("root"))
	c := e.MakeWithAdmin(kit.Valkey, "c", `replicas: 1, tls: {enabled: true, issuerRef: {name: ca}}, bootstrap: {replicaOf: `+source.ReplicaOf()+`}`)
	e.Equal("the warning", c.AwaitFollowing().Warns("Following"), true)

	e.Step("clients may read, and not write")
	awaitRelayed(e, source, c, "early")
	e.Contains("the answer to a write", fmt.Sprint(kit.Write(c.Target())), "NOPERM")

	e.Step("the lag shows")
	const behind = 1 << 20
	resume := source.Link.StallBusiest()
	e.Must(source.Do("SET", "large", strings.Repeat(".", behind)).Err())
	c.Await("shows the lag", func(s kit.Status) bool { return s.Bootstrap.LagBytes >= behind })
	e.Eventually("the metric shows it", func() error {
		lag, err := e.Operator().Values("valkey_operator_source_lag_bytes", ownerLabels(e, c)...)
		return errors.Join(err, kit.Same(fmt.Sprint("a megabyte in ", lag), len(lag) == 1 && lag[0] >= behind, true))
	})
	resume()
	c.Await("has caught up", func(s kit.Status) bool { return s.Bootstrap.LagBytes < behind })

	e.Step("the link breaks, and it continues where it was")
	mend := source.Link.Cut()
	status := c.AwaitCondition("Degraded=True/SourceLost")
	e.Equal("sourceLostAt is set", status.Bootstrap.SourceLostAt.IsZero(), false)
	e.Must(source.Do("COPY", "hash:large", "copied", "DB", 1).Err())
	mend()
	c.Await("has its source back", func(s kit.Status) bool { return s.Has("Degraded=False") && s.Bootstrap.SourceLostAt.IsZero() })
	awaitRelayed(e, source, c, "late")
	e.Equal("the source's full syncs", source.Info("sync_full"), "1")

	cutOver(e, source, c, writer)
	expectNoMetric(e, c, "source_lag_bytes")
}

func TestMoveInUnderTLSLoadsAgainWhenItCannotContinue(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	source := e.StartRedis(kit.NewCA("source"))
	source.FillEveryType()
	writer := writeToSource(e, source)

	e.Step("a source that the CA bundle does not vouch for is not followed")
	e.ConfigMap("other-ca", map[string]string{"ca.crt": string(kit.NewCA("other").PEM())})
	c := e.MakeWithAdmin(kit.Valkey, "c", `replicas: 1, bootstrap: {replicaOf: `+strings.Replace(source.ReplicaOf(), "redis-ca", "other-ca", 1)+`}`)
	awaitRestoreFailed(e, c, "certificate")

	e.Step("nor is one that refuses the password")
	e.Secret("wrong", kit.Data{"password": []byte("not the password")})
	c.Patch(`{bootstrap: {replicaOf: {tls: {caBundle: {configMapName: redis-ca}}, passwordSecret: {name: wrong}}}}`)
	awaitRestoreFailed(e, c, "WRONGPASS")
	c.Patch(`{bootstrap: {replicaOf: ` + source.ReplicaOf() + `}}`)
	c.AwaitBootstrap("Following")
	c.AwaitSettled()
	awaitRelayed(e, source, c, "doomed")

	awaitLoadedAgain := func(fullSyncs string) {
		e.Helper()
		e.Eventually("it loads again", func() error { return kit.Same("the source's full syncs", source.Info("sync_full"), fullSyncs) })
		awaitRelayed(e, source, c, "after sync "+fullSyncs)
		c.AwaitBootstrap("Following")
		c.AwaitHealed()
	}
	e.Step("the Job is killed, and meanwhile a key is deleted")
	reader := c.Primary(0).Client().Conn()
	defer reader.Close()
	e.Must(reader.Get(e.Context(), "doomed").Err())
	e.Must(kit.KillContainer(c.AwaitJobPod(), "job"))
	mend := source.Link.Cut()
	e.Must(source.Do("DEL", "doomed").Err())
	e.Eventually("nobody may read", c.Closed)
	e.Equal("an open connection may still read", reader.Exists(e.Context(), "doomed").Err() == nil, false)
	mend()
	awaitLoadedAgain("2")

	e.Step("our primary is lost")
	c.Destroy(c.Primary(0).Pod)
	awaitLoadedAgain("3")

	cutOver(e, source, c, writer)
}

func TestCutOverFromASourceThatHasGone(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	source := e.StartRedis(nil)
	source.FillEveryType()
	c := e.MakeWithAdmin(kit.Valkey, "c", `replicas: 0, bootstrap: {replicaOf: `+source.ReplicaOf()+`}, `+onAVolume)
	c.AwaitFollowing()

	e.Step("while the link is down, the source writes more than its backlog holds")
	mend := source.Link.Cut()
	c.AwaitCondition("Degraded=True/SourceLost")
	e.Must(errors.Join(source.Do("CONFIG", "SET", "repl-backlog-size", "16kb").Err(), source.Do("DEL", "list:large").Err()))
	for n := range 20 {
		e.Must(source.Do("SET", fmt.Sprint("missed:", n), strings.Repeat(".", 100_000)).Err())
	}
	mend()
	awaitRelayed(e, source, c, "after the second load")
	c.AwaitBootstrap("Following")
	e.Equal("the source fell back on a full sync", source.Info("sync_partial_err") != "0", true)

	e.Step("the source goes for good, and the cut-over opens what has come")
	source.Link.Cut()
	c.AwaitCondition("Degraded=True/SourceLost")
	c.Patch(`{bootstrap: {replicaOf: null}}`)
	e.Step("%s", c.AwaitEvent("CutOver").Message)
	c.AwaitBootstrap("Completed")
	e.Equal("Degraded", c.AwaitSettled().Has("Degraded=False"), true)
	c.ExpectContents(source.Contents())
	e.Must(kit.Write(c.Target()))
}

func TestMoveInFromAValkeyWhoseCutOverFindsNoJob(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	e.Issuer("ca", kit.NewCA("root"))
	source := e.MakeWithAdmin(kit.Valkey, "old", `replicas: 0, tls: {enabled: true, issuerRef: {name: ca}}`)
	source.AwaitServing(source.AwaitIssued(nil))
	source.FillEveryType()
	c := e.MakeWithAdmin(kit.Valkey, "c", `replicas: 1, sentinel: {}, bootstrap: {replicaOf: {host: valkey-old-client.`+e.Namespace+`.svc,
		username: admin, passwordSecret: {name: old-users, key: admin}, tls: {caBundle: {configMapName: valkey-old-ca}}}}`)
	c.AwaitFollowing()

	e.Step("a field's expiry is relayed")
	e.Must(source.Primary(0).Do("HSETEX", "late", "EX", 86400, "FIELDS", 1, "field", "value").Err())
	e.Eventually("it has come", func() error { return c.Primary(0).Do("HGET", "late", "field").Err() })

	e.Step("with its Job gone, the cut-over waits for a person")
	e.Must(kit.KillContainer(c.AwaitJobPod(), "job"))
	c.AwaitBootstrap("Failed")
	c.Patch(`{bootstrap: null}`)
	status := c.AwaitCondition("Degraded=True/SourceLost", "last writes may be missing")
	e.Contains("the answer to a write", fmt.Sprint(kit.Write(c.Target())), "NOPERM")
	advice := regexp.MustCompile(`valkey.io/acknowledge-data-loss=\S+Z`).FindString(status.Condition("Degraded").Message)
	e.Kubectl("annotate", "vk", c.Name, advice)
	c.AwaitBootstrap("Completed")
	c.AwaitSettled()
	c.ExpectContents(source.Contents())
	e.Must(kit.Write(c.Target()))
}

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"valkey-tls-operator/e2e/kit"
)

// issuedExample applies an example that names the ClusterIssuer valkey-ca, with one of this case in its place.
func issuedExample(e *kit.Case, file, kind, name string) *kit.Cluster {
	e.Helper()
	e.ApplyExample(file, "name: valkey-ca", "name: "+e.ClusterIssuer(kit.NewCA("root")))
	c := e.AttachKind(kind, name)
	c.AwaitServing(c.AwaitIssued(nil))
	return c
}

func TestExampleCacheEvicts(t *testing.T) {
	e := kit.New(t)
	e.ApplyExample("cache.yaml", "256Mi", "128Mi")
	c := e.AttachKind(kit.Valkey, "pages")
	c.AwaitSettled()
	app, record := clientOf(e, boundTarget(e, c)), c.Record()

	e.Step("it takes more than its pod's memory limit")
	const pages = 1500
	page := strings.Repeat(".", 100_000)
	for n := range pages {
		e.Must(app.Set(e.Context(), fmt.Sprint("page:", n), page, 0).Err())
	}
	evicted, err := c.Primary(0).Number("stats", "evicted_keys")
	e.Must(errors.Join(err, record.NoRestart()))
	e.Equal("keys were evicted", evicted > 0, true)
	e.Equal("the newest page is there", app.Get(e.Context(), fmt.Sprint("page:", pages-1)).Val() == page, true)
}

func TestExampleSessionsOutliveTheirPrimary(t *testing.T) {
	e := kit.New(t)
	c := issuedExample(e, "session-store.yaml", kit.Valkey, "sessions")
	e.Must(clientOf(e, boundTarget(e, c)).Set(e.Context(), "session:1", "alice", time.Hour).Err())

	e.Step("the primary's pod is deleted")
	heir := c.Replica(0)
	c.ReplacePod(c.Primary(0).Name)
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	app := clientOf(e, boundTarget(e, c))
	e.Equal("the session", app.Get(e.Context(), "session:1").Val(), "alice")
	e.Equal("it still expires", app.TTL(e.Context(), "session:1").Val() > 0, true)
}

func TestExampleQueueOutlivesAllItsPods(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := issuedExample(e, "queue.yaml", kit.Valkey, "jobs")
	e.Equal("appendfsync", c.Primary(0).Config("appendfsync"), "always")

	e.Step("of ten jobs, a worker has taken three and finished none")
	app := clientOf(e, boundTarget(e, c))
	e.Must(app.XGroupCreateMkStream(e.Context(), "mail", "workers", "0").Err())
	for job := range 10 {
		e.Must(app.XAdd(e.Context(), &redis.XAddArgs{Stream: "mail", Values: []any{"job", job}}).Err())
	}
	e.Must(app.XReadGroup(e.Context(), &redis.XReadGroupArgs{Group: "workers", Consumer: "one", Streams: []string{"mail", ">"}, Count: 3}).Err())

	e.Step("all pods die at once")
	pods := c.MustPods()
	c.Destroy(pods...)
	c.AwaitReplaced(pods...)
	c.AwaitHealed()
	app = clientOf(e, boundTarget(e, c))
	e.Equal("the number of jobs", app.XLen(e.Context(), "mail").Val(), int64(10))
	pending, err := app.XPending(e.Context(), "mail", "workers").Result()
	e.Must(err)
	e.Equal("the unfinished jobs", pending.Consumers, map[string]int64{"one": 3})
}

func TestExamplePoolServesARing(t *testing.T) {
	e := kit.New(t)
	c := issuedExample(e, "pool.yaml", kit.ValkeyPool, "objects")
	keys := c.Fill(300, 0)
	e.Equal("the binding's shards", boundTarget(e, c).Address, c.Target().Address)
	for shard := range 3 {
		e.Equal(fmt.Sprintf("shard %d has its share", shard), c.Primary(shard).KeyCount() > 50, true)
	}
	keys.ExpectIntact()
}

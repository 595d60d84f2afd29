package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	core "k8s.io/api/core/v1"

	"valkey-tls-operator/e2e/bench/report"
	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

const (
	// Both clients give up soon, and try anew, so that the figure is not that of a timeout or a backoff.
	attemptTimeout = 250 * time.Millisecond

	monitored       = "primary"
	sentinelCommand = `[sh, -c, 'touch /tmp/sentinel.conf && exec valkey-server /tmp/sentinel.conf --sentinel "$@" --tls-replication yes', sh]`
)

// Each run has new pods, since kubelet restarts a container ever later.
func failover(b *bench) {
	line := report.Line{
		Work: "Valkey: killed primary to first write on the new one", Unit: "s",
		BaselineName: "Three Sentinels, down after 2 s", Target: report.Target{Ratio: 1},
	}
	for run := range b.runs {
		line.Ours = append(line.Ours, b.ourFailover(run, 0, ""))
		line.Baseline = append(line.Baseline, b.sentinelFailover(run))
	}
	b.report(line)
}

// The megabytes are those of each shard. More is further fields of the spec.
func (b *bench) ourFailover(run, megabytes int, more string) float64 {
	c := b.apply(fmt.Sprint("c", run), 1, 1, more)
	c.AwaitServing(c.leaf)
	c.fill(megabytes)
	target := c.Target()
	client := redis.NewClient(&redis.Options{
		Addr: target.Address, Username: target.User, Password: target.Password,
		Dialer:     func(ctx context.Context, _, address string) (net.Conn, error) { return target.Connect(ctx, address) },
		MaxRetries: -1, DialerRetries: 1, DialTimeout: attemptTimeout, ReadTimeout: attemptTimeout, PoolSize: roomyPool,
	})
	took := b.timeFailover(run, client, c.Primary(0).Pod, c.Replica(0).ID)
	c.remove()
	return took
}

func failoverWithVolumes(b *bench) {
	measure, megabytes := b.ourFailover, sized(300, 1)
	if b.kind == kit.ValkeyCluster {
		measure = b.clusterFailover
	}
	line := report.Line{
		Work: b.kind + ": killed primary to first write, with volumes", Unit: "s",
		BaselineName: "The same without volumes", Target: report.Target{Ratio: 2},
	}
	for run := range b.runs {
		line.Ours = append(line.Ours, measure(run, megabytes, withVolumes))
		line.Baseline = append(line.Baseline, measure(run, megabytes, ""))
	}
	b.report(line)
}

// clusterFailover asks the heir itself, so that the figure is not that of a client's refresh of its map.
func (b *bench) clusterFailover(run, megabytes int, more string) float64 {
	c := b.apply(fmt.Sprint("c", run), 3, 1, more)
	c.AwaitServing(c.leaf)
	c.fill(3 * megabytes)
	primary, heir := c.Primary(0), c.Replica(0)
	key, err := primary.Do("RANDOMKEY").Text()
	b.Must(err)
	b.rest(run)
	b.Must(kit.KillContainer(primary.Pod, "server"))
	killed := time.Now()
	b.Must(until(func() error { return heir.Do("SET", key, "new").Err() }))
	took := time.Since(killed).Seconds()
	b.Step("%s was replaced in %.2f s", primary.Name, took)
	c.remove()
	return took
}

// Once as many dials have failed as its pool has places, go-redis dials only once a second.
const roomyPool = 10_000

func (b *bench) sentinelFailover(run int) float64 {
	pair, sentinels := b.startWatchedPair(run)
	heir := pair.client(1).InfoMap(b.Context(), "server")
	b.Must(heir.Err())
	took := b.timeFailover(run, impatientSentinelClient(sentinels.sentinelTarget(pair)), pair.pod(0), heir.Item("Server", "run_id"))
	sentinels.remove()
	pair.remove()
	return took
}

func impatientSentinelClient(target load.Target) *redis.Client {
	return redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: target.Names, SentinelAddrs: strings.Split(target.Address, ","), SentinelPassword: target.SentinelPassword,
		Username: target.User, Password: target.Password,
		Dialer:     func(ctx context.Context, _, address string) (net.Conn, error) { return target.Connect(ctx, address) },
		MaxRetries: -1, DialerRetries: 1, DialTimeout: attemptTimeout, ReadTimeout: attemptTimeout, PoolSize: roomyPool,
	})
}

// monitor has these Sentinels watch the pair, and waits until each knows the others and the replica.
func (set *bare) monitor(pair *bare) {
	b, ctx := set.b, set.b.Context()
	var clients []*redis.SentinelClient
	for i := range set.size {
		client := redis.NewSentinelClient(&redis.Options{Addr: set.address(i), Dialer: set.dial})
		defer client.Close()
		b.Must(client.Monitor(ctx, monitored, pair.pod(0).Status.PodIP, fmt.Sprint(kit.PlainPort), "2").Err())
		b.Must(client.Set(ctx, monitored, "down-after-milliseconds", "2000").Err())
		// After a split vote they wait twice this long, by default six minutes, before the next.
		b.Must(client.Set(ctx, monitored, "failover-timeout", "10000").Err())
		clients = append(clients, client)
	}
	for _, client := range clients {
		b.Eventually("a Sentinel knows all", func() error {
			others, othersErr := client.Sentinels(ctx, monitored).Result()
			replicas, replicasErr := client.Replicas(ctx, monitored).Result()
			return errors.Join(othersErr, replicasErr, kit.Same("the number of other Sentinels", len(others), set.size-1),
				kit.Same("it sees the replica in sync", len(replicas) == 1 && replicas[0]["master-link-status"] == "ok", true))
		})
	}
}

// timeFailover keeps writing, kills the primary's server, and waits for a write that the server with the heir's run id
// has acknowledged. It closes the client.
func (b *bench) timeFailover(run int, client *redis.Client, primary core.Pod, heir string) float64 {
	defer client.Close()
	ctx, stop := context.WithTimeout(b.Context(), kit.Patience)
	defer stop()
	write := func(n int) (onHeir bool, err error) {
		pipe := client.Pipeline()
		pipe.Set(ctx, fmt.Sprint("load:", n), n, 0)
		server := pipe.Info(ctx, "server")
		_, err = pipe.Exec(ctx)
		return err == nil && strings.Contains(server.Val(), "run_id:"+heir), err
	}
	b.Eventually("a client can write", func() error { _, err := write(0); return err })
	written := make(chan time.Time, 1)
	go func() {
		tick := time.Tick(time.Second / time.Duration(writes.Rate))
		for n := 1; ctx.Err() == nil; n++ {
			if onHeir, _ := write(n); onHeir {
				written <- time.Now()
				return
			}
			<-tick
		}
	}()
	b.rest(run)
	b.Must(kit.Same("the heir took a write before the kill", len(written) > 0, false))
	b.Must(kit.KillContainer(primary, "server"))
	killed := time.Now()
	select {
	case at := <-written:
		b.Step("%s was replaced in %.2f s", primary.Name, at.Sub(killed).Seconds())
		return at.Sub(killed).Seconds()
	case <-ctx.Done():
		b.Fatalf("the replica of %s never took a write", primary.Name)
		return 0
	}
}

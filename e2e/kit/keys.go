package kit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Keys are data that a case stored, spread over all shards.
type Keys struct {
	c     *Cluster
	names []string
	pad   string
}

// Fill stores keys of at least that many bytes, and waits until every replica has them.
func (c *Cluster) Fill(count, bytes int) *Keys {
	c.e.Helper()
	k := &Keys{c: c, pad: strings.Repeat(".", bytes)}
	batch := serial.Add(1)
	for n := range count {
		k.names = append(k.names, fmt.Sprintf("fill:%d:%d", batch, n))
	}
	c.e.Eventually("a client can write", func() error { return Write(c.Target()) })
	client := c.Target().Client()
	defer client.Close()
	pipe := client.Pipeline()
	for _, name := range k.names {
		pipe.Set(ctx, name, name+k.pad, 0)
	}
	_, err := pipe.Exec(ctx)
	c.e.Must(err)
	c.AwaitReplicated()
	return k
}

// AwaitReplicated waits until every replica has what its primary has now.
func (c *Cluster) AwaitReplicated() {
	c.e.Helper()
	nodes, written := c.MustNodes(), map[int]int64{}
	for _, node := range nodes {
		if node.Role == "primary" {
			offset, err := node.Number("replication", "master_repl_offset")
			c.e.Must(err)
			written[node.Shard] = offset
		}
	}
	for _, node := range nodes {
		c.e.Eventually(node.Name+" has caught up", func() error {
			offset, err := node.Number("replication", "master_repl_offset")
			return errors.Join(err, Same("behind", offset < written[node.Shard], false))
		})
	}
}

// Missing waits until the keys can be read, and gives those that are absent or changed.
func (k *Keys) Missing() (missing []string) {
	k.c.e.Helper()
	k.c.e.Eventually("the keys can be read", func() error {
		client := k.c.Target().Client()
		defer client.Close()
		pipe, replies := client.Pipeline(), map[string]*redis.StringCmd{}
		for _, name := range k.names {
			replies[name] = pipe.Get(ctx, name)
		}
		if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		missing = nil
		for name, reply := range replies {
			if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
				return err
			}
			if reply.Val() != name+k.pad {
				missing = append(missing, name)
			}
		}
		return nil
	})
	slices.Sort(missing)
	return missing
}

// ExpectIntact ends the test if a key is missing, or if status has ever claimed that data was lost.
func (k *Keys) ExpectIntact() {
	k.c.e.Helper()
	if missing := k.Missing(); len(missing) > 0 {
		k.c.e.Fatalf("%d of %d keys are lost, such as %s", len(missing), len(k.names), missing[0])
	}
	for _, status := range k.c.History() {
		if status.Has("Degraded/DataLost") {
			k.c.e.Fatalf("no key is lost, but status said at %s: %s", clock(status.Seen), status)
		}
	}
}

// Number gives a numeric field of a section of INFO.
func (n Node) Number(section, field string) (number int64, err error) {
	fields, err := n.Fields("INFO", section)
	if err == nil {
		_, err = fmt.Sscan(fields[field], &number)
	}
	return number, err
}

// KeyCount is the number of keys that the node holds.
func (n Node) KeyCount() int {
	n.c.e.Helper()
	count, err := n.Do("DBSIZE").Int()
	n.c.e.Must(err)
	return count
}

// Slots are the ranges that the node says it owns, such as "0-99".
func (n Node) Slots() []string {
	n.c.e.Helper()
	table, err := n.Do("CLUSTER", "NODES").Text()
	n.c.e.Must(err)
	for line := range strings.Lines(table) {
		if strings.Contains(line, " myself,") {
			return strings.Fields(line)[8:]
		}
	}
	return nil
}

// SlotCount is the number of slots that the node says it owns.
func (n Node) SlotCount() (count int) {
	n.c.e.Helper()
	for _, span := range n.Slots() {
		var first, last int
		if read, _ := fmt.Sscanf(span, "%d-%d", &first, &last); read == 1 {
			last = first
		}
		count += last - first + 1
	}
	return count
}

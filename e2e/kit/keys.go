package kit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"valkey-tls-operator/e2e/kit/load"
)

// Keys are data that a case stored, spread over all shards.
type Keys struct {
	c       *Cluster
	data    load.Data
	numbers []int
}

// Fill stores keys of at least that many bytes, and waits until every replica has them.
func (c *Cluster) Fill(count, bytes int) *Keys {
	c.e.Helper()
	k := &Keys{c: c, data: load.NewData("fill", bytes, false)}
	c.awaitWritable(c.Target())
	client := c.Target().Client()
	defer client.Close()
	pipe := client.Pipeline()
	k.write(pipe, count)
	_, err := pipe.Exec(ctx)
	c.e.Must(err)
	c.AwaitReplicated()
	return k
}

// FillMixed is Fill with a function library, and that many writes by SET, MULTI, EVAL, XADD and FCALL in turn.
// Some of them leave two keys.
func (c *Cluster) FillMixed(count, bytes int) *Keys {
	c.e.Helper()
	k := &Keys{c: c, data: load.NewData("fill", bytes, true)}
	c.awaitWritable(c.Target())
	client := c.Target().Client()
	defer client.Close()
	c.e.Must(k.data.Prepare(ctx, client))
	k.write(client, count)
	c.AwaitReplicated()
	return k
}

func (k *Keys) write(to redis.Cmdable, count int) {
	k.c.e.Helper()
	for n := range count {
		k.c.e.Must(k.data.Write(ctx, to, n))
		k.numbers = append(k.numbers, n)
	}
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
	k.c.e.Eventually("the keys can be read", func() (err error) {
		missing, err = k.data.MissingKeys(ctx, k.c.Target(), k.numbers)
		return err
	})
	slices.Sort(missing)
	return missing
}

// MissingLibraries waits until every primary answers, and names those that lack the function library of FillMixed.
func (k *Keys) MissingLibraries() (missing []string) {
	k.c.e.Helper()
	k.c.e.Eventually("the functions can be read", func() (err error) {
		missing, err = k.data.MissingLibraries(ctx, k.c.Target())
		return err
	})
	return missing
}

// ExpectIntact ends the test if a key or the library is missing, or if status has ever claimed that data was lost.
func (k *Keys) ExpectIntact() {
	k.c.e.Helper()
	if missing := k.Missing(); len(missing) > 0 {
		k.c.e.Fatalf("%d keys of %d writes are lost, such as %s", len(missing), len(k.numbers), missing[0])
	}
	if missing := k.MissingLibraries(); len(missing) > 0 {
		k.c.e.Fatalf("functions are lost: %v", missing)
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
func (n Node) KeyCount() (count int) {
	n.c.e.Helper()
	// Unlike DBSIZE, INFO is answered by a replica that refuses stale reads.
	info, err := n.Fields("INFO", "keyspace")
	n.c.e.Must(err)
	if info["db0"] != "" {
		_, err = fmt.Sscanf(info["db0"], "keys=%d", &count)
		n.c.e.Must(err)
	}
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

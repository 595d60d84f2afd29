package kit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"valkey-tls-operator/e2e/kit/load"
)

const sampleLibrary = `#!lua name=sample
redis.register_function{function_name='sample_get', flags={'no-writes'},
  callback=function(keys) return redis.call('GET', keys[1]) end}`

// sample is commands that leave every type in each of the forms that an RDB file has for it.
func sample(fieldExpiry bool) (commands [][]any) {
	add := func(command ...any) { commands = append(commands, command) }
	many := func(count int, each func(n int) []any, command ...any) {
		for n := range count {
			command = append(command, each(n)...)
		}
		add(command...)
	}
	member := func(n int) []any { return []any{fmt.Sprint("member ", n)} }
	number := func(n int) []any { return []any{n*7919 - 1000} }
	field := func(n int) []any { return []any{fmt.Sprint("field ", n), n} }
	scored := func(n int) []any { return []any{float64(n)/3 - 1, fmt.Sprint("member ", n)} }
	noise := make([]byte, 200_000)
	for i := range noise {
		noise[i] = byte(rand.Int())
	}
	later := time.Now().Add(24 * time.Hour).UnixMilli()

	for n := range 300 {
		add("SET", fmt.Sprint("string:", n), fmt.Sprint("value ", rand.Int()))
	}
	for _, integer := range []int64{0, -7, 300, -70_000, 1 << 31, -1 << 63} {
		add("SET", integer, integer)
	}
	add("SET", "", "the empty key")
	add("SET", "empty", "")
	add("SET", "binary\x00\xff\r\n", noise)
	add("SET", strings.Repeat("a long key that compresses ", 40), strings.Repeat("and its value ", 5000))
	add("SET", "{tag}:one", "1.50")
	add("SET", "{tag}:two", "007")
	add("SETBIT", "bitmap", 100_000, 1)
	many(500, member, "PFADD", "hyperloglog")
	add("GEOADD", "places", 13.361389, 38.115556, "Palermo", 15.087269, 37.502669, "Catania")

	for size, count := range map[string]int{"small": 5, "large": 3000} {
		many(count, member, "RPUSH", "list:"+size)
		many(count, member, "SADD", "set:"+size)
		many(count, number, "SADD", "integers:"+size)
		many(count, scored, "ZADD", "zset:"+size)
		many(count, field, "HSET", "hash:"+size)
		add("ZADD", "zset:"+size, "-inf", "lowest", "+inf", "highest")
		if fieldExpiry {
			many(count, field, "HSET", "expiring-fields:"+size)
			add("HPEXPIREAT", "expiring-fields:"+size, later, "FIELDS", 2, "field 1", "field 3")
		}

		stream := "stream:" + size
		for n := range min(count, 350) {
			add("XADD", stream, fmt.Sprint(n+1, "-1"), "n", n, fmt.Sprint("field ", n%3), "value")
		}
		add("XGROUP", "CREATE", stream, "workers", 0)
		add("XGROUP", "CREATE", stream, "idle", "$")
		add("XREADGROUP", "GROUP", "workers", "alice", "COUNT", 3, "STREAMS", stream, ">")
		add("XREADGROUP", "GROUP", "workers", "bob", "COUNT", 1, "STREAMS", stream, ">")
		add("XACK", stream, "workers", "1-1")
		add("XCLAIM", stream, "workers", "bob", 0, "2-1")
		add("XDEL", stream, "5-1")
	}
	add("RPUSH", "list:wide", "narrow", noise[:20_000], 12)
	add("XGROUP", "CREATE", "stream:empty", "waiting", "$", "MKSTREAM")
	for i, key := range []string{"string:1", "list:small", "hash:large", "stream:small"} {
		add("PEXPIREAT", key, later+int64(i))
	}
	return commands
}

func fillEveryType(target load.Target, fieldExpiry bool) error {
	client := target.Client()
	defer client.Close()
	for _, command := range sample(fieldExpiry) {
		cmd := redis.NewCmd(ctx, command...)
		// A Ring would take the second word of any command for its key.
		switch command[0] {
		case "XGROUP":
			cmd.SetFirstKeyPos(2)
		case "XREADGROUP":
			cmd.SetFirstKeyPos(7)
		}
		if err := client.Process(ctx, cmd); err != nil {
			return fmt.Errorf("%v of %.60v: %w", command[0], command[1], err)
		}
	}
	return load.ForEachPrimary(ctx, client, func(ctx context.Context, primary *redis.Client) error {
		return primary.FunctionLoadReplace(ctx, sampleLibrary).Err()
	})
}

func fillSecondDatabase(client *redis.Client) error {
	defer client.Close()
	conn := client.Conn()
	defer conn.Close()
	return errors.Join(conn.Select(ctx, 1).Err(),
		conn.Set(ctx, "string:0", "of database 1", 0).Err(), conn.RPush(ctx, "only in database 1", "a", "b").Err())
}

// FillEveryType stores strings, lists, sets, sorted sets, hashes and streams in all their encodings, with groups, pending
// entries, expiry of keys and of fields, and a function. It needs a login with all rights, and gives all that the resource then holds.
func (c *Cluster) FillEveryType() Contents {
	c.e.Helper()
	c.awaitWritable(c.Target())
	c.e.Must(fillEveryType(c.Target(), true))
	c.AwaitReplicated()
	return c.Contents()
}

// FillSecondDatabase stores a few keys in database 1 of a Valkey, and gives all that it then holds.
func (c *Cluster) FillSecondDatabase() Contents {
	c.e.Helper()
	c.e.Must(fillSecondDatabase(c.Primary(0).Client()))
	c.AwaitReplicated()
	return c.Contents()
}

// Key names a key in a database.
type Key struct {
	Database int
	Name     string
}

// Contents are all that a server or a resource holds, in a form that depends on neither version nor encoding.
type Contents struct {
	Keys map[Key]string
	// Libraries are the sorted code of all function libraries.
	Libraries []string
}

// Contents reads every key from the primaries. All must have the same functions, and no two the same key.
func (c *Cluster) Contents() Contents {
	c.e.Helper()
	var all Contents
	for _, node := range c.MustNodes() {
		if node.Role != "primary" {
			continue
		}
		own, err := readContents(node.Client())
		c.e.Must(err)
		if all.Keys == nil {
			all = own
			continue
		}
		c.e.Must(Same("the function libraries of "+node.Name, own.Libraries, all.Libraries))
		for key, value := range own.Keys {
			if _, twice := all.Keys[key]; twice {
				c.e.Fatalf("two shards of %s hold %q", c.Name, key.Name)
			}
			all.Keys[key] = value
		}
	}
	return all
}

// ExpectContents ends the test unless the resource holds just that, key by key, its replicas hold as many keys,
// and a client finds each key where it looks for it.
func (c *Cluster) ExpectContents(want Contents) {
	c.e.Helper()
	c.e.Must(c.Contents().same(want))
	c.AwaitReplicated()
	held, err := c.KeysHeld()
	c.e.Must(errors.Join(err, Same("the number of keys on all nodes", held, len(want.Keys)*(1+c.currentSpec().Replicas))))
	// The Service and DNS may lag behind status.
	c.e.Eventually("a client finds every key", func() error {
		client := c.Target().Client()
		defer client.Close()
		for key := range want.Keys {
			// go-redis sends the empty key to any shard of a pool.
			if key.Database != 0 || key.Name == "" {
				continue
			}
			if found, err := client.Exists(ctx, key.Name).Result(); found != 1 {
				return errors.Join(err, fmt.Errorf("it does not find %.60q", key.Name))
			}
		}
		return nil
	})
	c.e.Step("%s holds the same %d keys and %d libraries", c.Name, len(want.Keys), len(want.Libraries))
}

func (got Contents) same(want Contents) error {
	var differences []string
	for key, value := range want.Keys {
		if found, held := got.Keys[key]; !held {
			differences = append(differences, fmt.Sprintf("%.60q of database %d is missing", key.Name, key.Database))
		} else if found != value {
			at := 0
			for at < min(len(found), len(value)) && found[at] == value[at] {
				at++
			}
			at = max(0, at-40)
			differences = append(differences, fmt.Sprintf("%.60q has ...%.120s, want ...%.120s", key.Name, found[at:], value[at:]))
		}
	}
	for key := range got.Keys {
		if _, wanted := want.Keys[key]; !wanted {
			differences = append(differences, fmt.Sprintf("%.60q of database %d should not be there", key.Name, key.Database))
		}
	}
	if len(differences) > 0 {
		slices.Sort(differences)
		return fmt.Errorf("%d keys differ:\n%s", len(differences), strings.Join(differences[:min(len(differences), 10)], "\n"))
	}
	return Same("the function libraries", got.Libraries, want.Libraries)
}

func readContents(client *redis.Client) (Contents, error) {
	defer client.Close()
	conn := client.Conn()
	defer conn.Close()
	contents := Contents{Keys: map[Key]string{}}
	libraries, err := conn.FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
	for _, library := range libraries {
		contents.Libraries = append(contents.Libraries, library.Code)
	}
	slices.Sort(contents.Libraries)
	keyspace, infoErr := conn.Info(ctx, "keyspace").Result()
	r := reader{conn: conn, err: cmp.Or(err, infoErr)}
	for line := range strings.Lines(keyspace) {
		var database int
		if _, err := fmt.Sscanf(line, "db%d:", &database); err != nil {
			continue
		}
		r.do("SELECT", database)
		for _, name := range r.list("KEYS", "*") {
			contents.Keys[Key{database, name.(string)}] = r.describe(name.(string))
		}
	}
	return contents, r.err
}

// reader keeps its first error, and then reads nothing.
type reader struct {
	conn *redis.Conn
	err  error
}

func (r *reader) do(command ...any) (reply any) {
	if r.err == nil {
		if reply, r.err = r.conn.Do(ctx, command...).Result(); r.err != nil {
			r.err = fmt.Errorf("%v of %.60v: %w", command[0], command[1], r.err)
		}
	}
	return reply
}

func (r *reader) list(command ...any) []any {
	list, _ := r.do(command...).([]any)
	return list
}

func (r *reader) describe(key string) string {
	kind := r.do("TYPE", key)
	var parts []string
	switch kind {
	case "string":
		parts = quoted([]any{r.do("GET", key)})
	case "list":
		parts = quoted(r.list("LRANGE", key, 0, -1))
	case "set":
		parts = slices.Sorted(slices.Values(quoted(r.list("SMEMBERS", key))))
	case "zset":
		for pair := range slices.Chunk(r.list("ZRANGE", key, 0, -1, "WITHSCORES"), 2) {
			// Versions print the same score with different digits.
			parts = append(parts, fmt.Sprintf("%q=%v", pair[0], must(strconv.ParseFloat(pair[1].(string), 64))))
		}
	case "hash":
		parts = r.hash(key)
	case "stream":
		parts = r.stream(key)
	default:
		r.err = cmp.Or(r.err, fmt.Errorf("%q has the type %v", key, kind))
	}
	return fmt.Sprint(kind, " expiring ", r.do("PEXPIRETIME", key), " ", parts)
}

func (r *reader) hash(key string) (parts []string) {
	pairs := slices.Collect(slices.Chunk(r.list("HGETALL", key), 2))
	command := []any{"HPEXPIRETIME", key, "FIELDS", len(pairs)}
	for _, pair := range pairs {
		command = append(command, pair[0])
	}
	expiries, err := r.conn.Do(ctx, command...).Int64Slice()
	if redis.HasErrorPrefix(err, "unknown command") {
		expiries = slices.Repeat([]int64{-1}, len(pairs))
	} else if err != nil {
		r.err = cmp.Or(r.err, err)
		return nil
	}
	for i, pair := range pairs {
		parts = append(parts, fmt.Sprintf("%q=%q@%d", pair[0], pair[1], expiries[i]))
	}
	slices.Sort(parts)
	return parts
}

// stream leaves out the times since a consumer was seen and an entry delivered, which pass.
func (r *reader) stream(key string) []string {
	parts := append(quoted(r.list("XRANGE", key, "-", "+")),
		pick(r.do("XINFO", "STREAM", key), "length", "last-generated-id", "max-deleted-entry-id", "entries-added"))
	for _, group := range r.list("XINFO", "GROUPS", key) {
		name := group.([]any)[1]
		parts = append(parts, pick(group, "name", "pending", "last-delivered-id", "entries-read"))
		for _, consumer := range r.list("XINFO", "CONSUMERS", key, name) {
			parts = append(parts, pick(consumer, "name", "pending"))
		}
		for _, pending := range r.list("XPENDING", key, name, "-", "+", 1_000_000) {
			entry := pending.([]any)
			parts = append(parts, fmt.Sprintf("%v went to %v, %v times", entry[0], entry[1], entry[3]))
		}
	}
	return parts
}

// pick gives some fields of a reply that alternates names and values.
func pick(reply any, names ...any) (text string) {
	fields, _ := reply.([]any)
	for pair := range slices.Chunk(fields, 2) {
		if slices.Contains(names, pair[0]) {
			text += fmt.Sprint(pair)
		}
	}
	return text
}

func quoted(values []any) (texts []string) {
	for _, value := range values {
		texts = append(texts, fmt.Sprintf("%q", value))
	}
	return texts
}

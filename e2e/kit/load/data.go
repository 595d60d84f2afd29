package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Data is a numbered series of writes. What each leaves follows from its number, and making it twice changes
// nothing, so a client may retry.
type Data struct {
	family, id string
	pad        string
	kinds      []kind
}

// NewData begins a series whose values have at least that many bytes. Unless mixed, each write is a SET.
func NewData(family string, bytes int, mixed bool) Data {
	d := Data{family: family, id: rand.Text()[:8], pad: strings.Repeat(".", bytes), kinds: kinds[:1]}
	if mixed {
		d.kinds = kinds
	}
	return d
}

// A kind of write leaves one key for each of its shapes.
type kind struct {
	name   string
	shapes []shape
	send   func(ctx context.Context, c redis.Cmdable, w write) error
}

type write struct {
	kind
	keys            []string
	value, function string
}

const script = `redis.call('SET', KEYS[1], ARGV[1]); return redis.call('SADD', KEYS[2], ARGV[1])`

const library = `#!lua name=%s
redis.register_function('%[1]s', function(keys, args)
  redis.call('SET', keys[1], args[1])
  return redis.call('ZADD', keys[2], 1, args[1])
end)`

// Several writes at once reach replicas and the AOF as a transaction, which Valkey replays by other rules than a SET.
var kinds = []kind{
	{"set", []shape{text}, func(ctx context.Context, c redis.Cmdable, w write) error {
		return c.Set(ctx, w.keys[0], w.value, 0).Err()
	}},
	{"multi", []shape{text, hash}, func(ctx context.Context, c redis.Cmdable, w write) error {
		_, err := c.TxPipelined(ctx, func(tx redis.Pipeliner) error {
			tx.Set(ctx, w.keys[0], w.value, 0)
			tx.HSet(ctx, w.keys[1], "value", w.value)
			return nil
		})
		return err
	}},
	{"eval", []shape{text, set}, func(ctx context.Context, c redis.Cmdable, w write) error {
		return c.Eval(ctx, script, w.keys, w.value).Err()
	}},
	{"xadd", []shape{stream}, func(ctx context.Context, c redis.Cmdable, w write) error {
		// A second attempt trims the first away.
		return c.XAdd(ctx, &redis.XAddArgs{Stream: w.keys[0], MaxLen: 1, Values: []string{"value", w.value}}).Err()
	}},
	{"fcall", []shape{text, sortedSet}, func(ctx context.Context, c redis.Cmdable, w write) error {
		return c.FCall(ctx, w.function, w.keys, w.value).Err()
	}},
}

// A shape asks for the whole of a key. The result tells, once the pipeline has run, whether it holds just the value.
type shape func(ctx context.Context, pipe redis.Pipeliner, key, value string) (holds func() bool)

func text(ctx context.Context, pipe redis.Pipeliner, key, value string) func() bool {
	reply := pipe.Get(ctx, key)
	return func() bool { return reply.Val() == value }
}

func hash(ctx context.Context, pipe redis.Pipeliner, key, value string) func() bool {
	reply := pipe.HGetAll(ctx, key)
	return func() bool { return len(reply.Val()) == 1 && reply.Val()["value"] == value }
}

func set(ctx context.Context, pipe redis.Pipeliner, key, value string) func() bool {
	reply := pipe.SMembers(ctx, key)
	return func() bool { return len(reply.Val()) == 1 && reply.Val()[0] == value }
}

func sortedSet(ctx context.Context, pipe redis.Pipeliner, key, value string) func() bool {
	reply := pipe.ZRangeWithScores(ctx, key, 0, -1)
	return func() bool { return len(reply.Val()) == 1 && reply.Val()[0] == redis.Z{Score: 1, Member: value} }
}

func stream(ctx context.Context, pipe redis.Pipeliner, key, value string) func() bool {
	reply := pipe.XRange(ctx, key, "-", "+")
	return func() bool {
		entries := reply.Val()
		return len(entries) == 1 && len(entries[0].Values) == 1 && entries[0].Values["value"] == value
	}
}

// Key is in the slot of all keys of write n.
func (d Data) Key(n int) string { return fmt.Sprintf("%s:%s:%d", d.family, d.id, n) }

// Each series has its own library, so that loading one never makes up for the loss of another.
func (d Data) libraryName() string { return d.family + "_" + d.id }

func (d Data) libraryCode() string { return fmt.Sprintf(library, d.libraryName()) }

func (d Data) mixed() bool { return len(d.kinds) > 1 }

func (d Data) write(n int) write {
	w := write{kind: d.kinds[n%len(d.kinds)], value: d.Key(n) + d.pad, function: d.libraryName()}
	if !d.mixed() {
		w.keys = []string{d.Key(n)}
		return w
	}
	for i := range w.shapes {
		w.keys = append(w.keys, fmt.Sprintf("{%s}:%s:%d", d.Key(n), w.name, i))
	}
	return w
}

// Prepare loads the function library on every primary, if the writes need one.
func (d Data) Prepare(ctx context.Context, client redis.UniversalClient) error {
	if !d.mixed() {
		return nil
	}
	return ForEachPrimary(ctx, client, func(ctx context.Context, primary *redis.Client) error {
		return primary.FunctionLoadReplace(ctx, d.libraryCode()).Err()
	})
}

// Write makes write n. Only a series that is not mixed can go into a pipeline.
func (d Data) Write(ctx context.Context, c redis.Cmdable, n int) error {
	w := d.write(n)
	return w.send(ctx, c, w)
}

// MissingKeys gives the keys of those writes that are absent or changed.
// It uses a new client, so that no stale view of the cluster outlives one attempt.
func (d Data) MissingKeys(ctx context.Context, target Target, numbers []int) (missing []string, err error) {
	client := target.Client()
	defer client.Close()
	pipe := client.Pipeline()
	var keys []string
	var holds []func() bool
	for _, n := range numbers {
		w := d.write(n)
		for i, key := range w.keys {
			keys, holds = append(keys, key), append(holds, w.shapes[i](ctx, pipe, key, w.value))
		}
	}
	replies, err := pipe.Exec(ctx)
	err = unreadable(err)
	for _, reply := range replies {
		err = cmp.Or(err, unreadable(reply.Err()))
	}
	if err != nil {
		return nil, err
	}
	for i, key := range keys {
		if !holds[i]() {
			missing = append(missing, key)
		}
	}
	return missing, nil
}

// unreadable drops the errors that are an answer about the key.
func unreadable(err error) error {
	if errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil
	}
	return err
}

// MissingLibraries names the function library once for each primary where it is absent or changed.
func (d Data) MissingLibraries(ctx context.Context, target Target) (missing []string, err error) {
	if !d.mixed() {
		return nil, nil
	}
	client := target.Client()
	defer client.Close()
	var mu sync.Mutex
	err = ForEachPrimary(ctx, client, func(ctx context.Context, primary *redis.Client) error {
		found, err := primary.FunctionList(ctx, redis.FunctionListQuery{LibraryNamePattern: d.libraryName(), WithCode: true}).Result()
		if err == nil && (len(found) != 1 || found[0].Code != d.libraryCode()) {
			mu.Lock()
			defer mu.Unlock()
			missing = append(missing, fmt.Sprintf("library %s on %s", d.libraryName(), primary.Options().Addr))
		}
		return err
	})
	return missing, err
}

package kit

import (
	"fmt"
	"slices"
	"time"
)

// RequestSwitchover asks for another primary in every shard, or in the one given. It gives the request, and does not wait.
func (c *Cluster) RequestSwitchover(shard ...int) (request string) {
	c.e.Helper()
	request = time.Now().UTC().Format(time.RFC3339)
	for _, index := range shard {
		request += fmt.Sprint(" ", index)
	}
	c.Annotate("valkey.io/switchover-requested", request)
	return request
}

// Switchover is RequestSwitchover, and waits until status says that it is done. Then just those shards must have
// another primary.
func (c *Cluster) Switchover(shard ...int) {
	c.e.Helper()
	before := c.PrimaryNames()
	request := c.RequestSwitchover(shard...)
	c.Await("has switched over", func(s Status) bool { return s.ObservedSwitchoverRequest == request && s.Settled() })
	c.AwaitSettled()
	for index, now := range c.PrimaryNames() {
		asked := len(shard) == 0 || slices.Contains(shard, index)
		c.e.Must(Same(fmt.Sprintf("shard %d has another primary than %s", index, before[index]), now != before[index], asked))
	}
}

// PrimaryNames are the pods that lead now, by shard, as the nodes say.
func (c *Cluster) PrimaryNames() (pods []string) {
	c.e.Helper()
	for shard := range c.currentSpec().Shards {
		pods = append(pods, c.Primary(shard).Name)
	}
	return pods
}

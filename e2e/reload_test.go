package e2e

import (
	"errors"
	"fmt"
	"testing"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

func TestReloadClosesNoConnection(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"9.0.3", "9.1.0"} {
		t.Run(version, func(t *testing.T) {
			e := kit.New(t)
			e.Issuer("ca", kit.NewCA("root"))
			c := e.Cluster("c", fmt.Sprintf(`{shards: 1, replicas: 1, image: "valkey/valkey:%s",
				tls: {enabled: true, issuerRef: {name: ca}, rotation: {strategy: Reload}}}`, version))
			c.AwaitServing(c.AwaitIssued(nil))
			strict := c.LoadWith(c.Target(), load.Options{NoRetry: true})
			reconnecting, record, stillOpen := c.Load(), c.Record(), c.Hold()
			syncsBefore := syncs(e, c)

			c.AwaitServing(c.Renew())
			e.Equal("the count of replica syncs", syncs(e, c), syncsBefore)
			c.Relink()

			e.Must(errors.Join(stillOpen(), record.NoRestart(), record.AlwaysReady()))
			strict.ExpectClean()
			reconnecting.ExpectClean()
		})
	}
}

// syncs grows whenever the replica's link is made anew.
func syncs(e *kit.Case, c *kit.Cluster) string {
	stats, err := c.Primary(0).Fields("INFO", "stats")
	e.Must(err)
	return stats["sync_full"] + " full, " + stats["sync_partial_ok"] + " partial"
}

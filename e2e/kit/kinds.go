package kit

import (
	"fmt"
	"strings"

	"valkey-tls-operator/e2e/kit/load"
)

// The operator's kinds.
const (
	ValkeyCluster = "ValkeyCluster"
	Valkey        = "Valkey"
	ValkeyPool    = "ValkeyPool"
	ValkeyNode    = "ValkeyNode"
	ValkeyBackup  = "ValkeyBackup"
)

// Kinds are all that have a CRD.
var Kinds = []string{ValkeyCluster, Valkey, ValkeyPool, ValkeyNode, ValkeyBackup}

var clientModes = map[string]load.Mode{ValkeyCluster: load.Cluster, Valkey: load.Plain, ValkeyPool: load.Ring}

// CRDName is the name of a kind's CustomResourceDefinition.
func CRDName(kind string) string { return strings.ToLower(kind) + "s.valkey.io" }

func runsValkey(kind string) bool {
	_, runs := clientModes[kind]
	return runs
}

func (c *Cluster) isCluster() bool { return c.Kind == ValkeyCluster }

// Selector matches the resource's pods and other objects.
func (c *Cluster) Selector() string {
	if c.isCluster() {
		return "valkey.io/cluster=" + c.Name
	}
	return "valkey.io/instance=" + c.Name + ",valkey.io/kind=" + c.Kind
}

// ShardObject is the name of a shard's StatefulSet and disruption budget.
func (c *Cluster) ShardObject(shard int) string {
	if c.Kind == Valkey {
		return "valkey-" + c.Name
	}
	return c.Object(fmt.Sprint(shard))
}

// ClientService is the name of the Service by which clients reach a shard. Only a pool has more than one.
func (c *Cluster) ClientService(shard int) string {
	if c.Kind == ValkeyPool {
		return c.ShardObject(shard) + "-client"
	}
	return c.Object("client")
}

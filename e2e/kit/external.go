package kit

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"valkey-tls-operator/e2e/kit/load"
)

// Endpoint is an entry of status.externalEndpoints. One that does not stand for a single pod has no Pod.
type Endpoint struct {
	Host, Pod string
	Port      int
}

// Address is host:port.
func (p Endpoint) Address() string { return net.JoinHostPort(p.Host, strconv.Itoa(p.Port)) }

// Endpoint gives the entry of that host, or an empty one.
func (s Status) Endpoint(host string) Endpoint {
	for _, endpoint := range s.ExternalEndpoints {
		if endpoint.Host == host {
			return endpoint
		}
	}
	return Endpoint{}
}

// OutsideTarget is Target for a client on the outside host, which starts from what status lists for that domain.
func (c *Cluster) OutsideTarget(domain string) load.Target {
	var addresses []string
	for _, host := range c.sharedHosts(domain) {
		addresses = append(addresses, c.Status().Endpoint(host).Address())
	}
	target := c.Target()
	target.Address, target.Dial = strings.Join(addresses, ","), DialOutside
	return target
}

// OutsideSentinelTarget is OutsideTarget for a Sentinel client.
func (c *Cluster) OutsideSentinelTarget(domain string) load.Target {
	target := c.SentinelTarget()
	target.Address, target.Dial = c.Status().Endpoint("sentinel."+domain).Address(), DialOutside
	return target
}

// LoadOutside is the usual load through OutsideTarget. It reads its writes back the same way.
func (c *Cluster) LoadOutside(domain string) *Load {
	c.e.Helper()
	target := c.OutsideTarget(domain)
	return c.loadAndReadBack(target, Reconnecting, func() load.Target { return target })
}

func (c *Cluster) sharedHosts(domain string) (hosts []string) {
	if c.Kind != ValkeyPool {
		return []string{domain}
	}
	for shard := range c.currentSpec().Shards {
		hosts = append(hosts, fmt.Sprint(shard, ".", domain))
	}
	return hosts
}

// AwaitExposed waits until the operator is done, and the outside host finds the right server behind every address.
// A cluster's nodes must announce theirs, and Sentinels must give those of the primaries.
func (c *Cluster) AwaitExposed(domain string) Status {
	c.e.Helper()
	c.AwaitSettled()
	c.e.Eventually(c.Name+" is exposed as "+domain, func() error { return c.exposed(domain) })
	status := c.Await("has settled", Status.Settled)
	if c.isCluster() {
		c.e.Must(c.listsOnlyNamesIn(domain))
	}
	return status
}

// listsOnlyNamesIn checks that no node would send a client outside to the inside name of a peer.
func (c *Cluster) listsOnlyNamesIn(domain string) error {
	nodes, err := c.Nodes()
	for _, node := range nodes {
		table, failure := node.Do("CLUSTER", "NODES").Text()
		err = errors.Join(err, failure, Same("the outside names in\n"+table, strings.Count(table, "."+domain), len(nodes)))
	}
	return err
}

func (c *Cluster) exposed(domain string) error {
	nodes, err := c.Nodes()
	if err != nil {
		return err
	}
	status, shared, hasSentinels := c.Status(), c.sharedHosts(domain), c.sentinelCount() > 0
	count := len(shared)
	if hasSentinels {
		count++
	}
	for _, node := range nodes {
		own := status.Endpoint(node.Name + "." + domain)
		if c.isCluster() || hasSentinels {
			count++
			err = errors.Join(err, Same("the pod of "+node.Name+"."+domain, own.Pod, node.Name), c.leadsTo(own, node))
		}
		if c.isCluster() {
			announced, failure := node.Announced()
			err = errors.Join(err, failure, Same("what "+node.Name+" announces", announced, own.Address()))
		} else if node.Role == "primary" && node.Shard < len(shared) {
			err = errors.Join(err, c.leadsTo(status.Endpoint(shared[node.Shard]), node))
			if hasSentinels {
				err = errors.Join(err, c.outwardSentinelNames(domain, node.Shard, own))
			}
		}
	}
	if c.isCluster() {
		err = errors.Join(err, c.leadsTo(status.Endpoint(domain), nodes...))
	}
	return errors.Join(err, Same(fmt.Sprint("the length of ", status.ExternalEndpoints), len(status.ExternalEndpoints), count))
}

func (c *Cluster) outwardSentinelNames(domain string, shard int, primary Endpoint) error {
	target := c.OutsideSentinelTarget(domain)
	target.Mode, target.User, target.Password = load.Plain, "", target.SentinelPassword
	client := target.Client()
	defer client.Close()
	address, err := client.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", c.MonitoredName(shard)).StringSlice()
	return errors.Join(err, Same("the primary at "+target.Address, strings.Join(address, ":"), primary.Address()))
}

func (c *Cluster) leadsTo(endpoint Endpoint, anyOf ...Node) error {
	target := c.Target()
	target.Mode, target.Address, target.Dial = load.Plain, endpoint.Address(), DialOutside
	client := target.Client()
	defer client.Close()
	question := []any{"INFO", "server"}
	if c.isCluster() {
		question = []any{"CLUSTER", "MYID"}
	}
	answer, err := client.Do(ctx, question...).Text()
	if err != nil {
		return fmt.Errorf("%s: %w", target.Address, err)
	}
	right := slices.ContainsFunc(anyOf, func(node Node) bool { return strings.Contains(answer, node.ID) })
	return Same(target.Address+" leads to "+anyOf[0].Name, right, true)
}

// Announced is the host and port to which a cluster's node has clients sent for itself.
func (n Node) Announced() (address string, err error) {
	table, err := n.Do("CLUSTER", "NODES").Text()
	for line := range strings.Lines(table) {
		if strings.Contains(line, " myself,") {
			// ip:port@bus,host
			parts := strings.Split(strings.Fields(line)[1]+",", ",")
			client, _, _ := strings.Cut(parts[0], "@")
			return parts[1] + client[strings.LastIndex(client, ":"):], nil
		}
	}
	return "", errors.Join(err, fmt.Errorf("%s does not list itself", n.Name))
}

// AnnouncesInside checks that every node of a cluster sends clients to its inside name and port.
func (c *Cluster) AnnouncesInside() error {
	nodes, err := c.Nodes()
	for _, node := range nodes {
		announced, failure := node.Announced()
		err = errors.Join(err, failure, Same("what "+node.Name+" announces", announced, fmt.Sprint(c.Host(node.Name), ":", c.port())))
	}
	return err
}

// AnnouncesOnlyServedNames keeps asking a cluster's nodes. The result says if one announced a name that the
// certificate of another lacked. Nodes that do not answer are passed over.
func (c *Cluster) AnnouncesOnlyServedNames() (always func() error) {
	return c.e.Throughout("every node serves what any node announces", func() error {
		// Handshakes without a pause would starve the nodes.
		time.Sleep(200 * time.Millisecond)
		pods, err := c.Pods()
		pods = slices.DeleteFunc(pods, func(pod core.Pod) bool { return !IsReady(pod) })
		var hosts []string
		for _, pod := range pods {
			if address, failure := (Node{Pod: pod, c: c}).Announced(); failure == nil {
				hosts = append(hosts, address[:strings.LastIndex(address, ":")])
			}
		}
		for _, pod := range pods {
			if chain, failure := c.Served(pod); failure == nil {
				for _, host := range hosts {
					err = errors.Join(err, chain[0].VerifyHostname(host))
				}
			}
		}
		return err
	})
}

// ExternalServices are the case's Services for access from outside, by name.
func (e *Case) ExternalServices() map[string]core.Service {
	e.Helper()
	services := map[string]core.Service{}
	for _, object := range e.List("Service") {
		if strings.HasSuffix(object.GetName(), "-external") {
			var service core.Service
			e.Must(object.Into(&service))
			services[service.Name] = service
		}
	}
	return services
}

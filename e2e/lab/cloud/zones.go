package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	hostnameAnnotation = "external-dns.alpha.kubernetes.io/hostname"
	// The names in hidden.test that come from a namespace with this label resolve in the cluster too.
	insideLabel = "lab.valkey.io/resolves-inside"
)

type route struct {
	meta.ObjectMeta `json:"metadata"`
	Spec            struct {
		Hostnames []string `json:"hostnames"`
	} `json:"spec"`
	Status struct {
		Parents []struct {
			Conditions []meta.Condition `json:"conditions"`
		} `json:"parents"`
	} `json:"status"`
}

type record struct{ namespace, name, address string }

// publish writes the zone test for the outside DNS, and hidden.test for the cluster's.
func (c *cloud) publish() error {
	records := c.records()
	inside := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return !c.labelled(r.namespace, insideLabel) })
	return errors.Join(c.writeZone("test", records), c.writeZone("hidden.test", inside))
}

func (c *cloud) records() (records []record) {
	add := func(namespace string, names []string, addresses ...string) {
		for _, name := range names {
			for _, address := range addresses {
				records = append(records, record{namespace, strings.TrimSuffix(strings.TrimSpace(name), "."), address})
			}
		}
	}
	nodes := c.nodeAddresses()
	for _, service := range all[core.Service](c.services) {
		names := strings.Split(service.Annotations[hostnameAnnotation], ",")
		if service.Spec.Type == core.ServiceTypeNodePort {
			add(service.Namespace, names, nodes...)
		}
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			add(service.Namespace, names, ingress.IP)
		}
	}
	for _, route := range all[route](c.routes) {
		for _, parent := range route.Status.Parents {
			if apimeta.IsStatusConditionTrue(parent.Conditions, "Accepted") {
				add(route.Namespace, route.Spec.Hostnames, c.gateway.String())
			}
		}
	}
	return records
}

func (c *cloud) nodeAddresses() (addresses []string) {
	for _, node := range all[core.Node](c.nodes) {
		for _, address := range node.Status.Addresses {
			if address.Type == core.NodeInternalIP {
				addresses = append(addresses, address.Address)
			}
		}
	}
	return addresses
}

func (c *cloud) writeZone(origin string, records []record) error {
	var lines []string
	for _, r := range records {
		// One bad name would stop CoreDNS from loading all the others.
		if !strings.HasSuffix(r.name, "."+origin) || validation.IsDNS1123Subdomain(strings.TrimPrefix(r.name, "*.")) != nil ||
			slices.ContainsFunc(strings.Split(r.name, "."), func(label string) bool { return len(label) > 63 }) {
			continue
		}
		kind := "A"
		if strings.Contains(r.address, ":") {
			kind = "AAAA"
		}
		lines = append(lines, fmt.Sprintf("%s. 30 IN %s %s\n", r.name, kind, r.address))
	}
	slices.Sort(lines)
	body := strings.Join(slices.Compact(lines), "")
	// CoreDNS loads the file again whenever the serial differs. It refuses 0, which is the sum of an empty body alone.
	zone := fmt.Sprintf("%s. 30 IN SOA ns.test. lab.test. %d 30 30 30 30\n%s", origin, crc32.ChecksumIEEE([]byte(origin+body)), body)
	file := filepath.Join(c.zones, origin)
	if old, _ := os.ReadFile(file); string(old) == zone {
		return nil
	}
	if err := os.WriteFile(file+".new", []byte(zone), 0o644); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

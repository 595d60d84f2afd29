package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

// awaitScraped waits until every pod's exporter reports on its server.
func awaitScraped(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	lines := []string{"redis_up 1", `redis_exporter_last_scrape_error{err=""} 0`}
	if c.Kind == kit.ValkeyCluster {
		lines = append(lines, "redis_cluster_slots_ok 16384")
	}
	e.Eventually("every exporter reaches its server", func() error {
		pods, err := c.Pods()
		for _, pod := range pods {
			page, failure := kit.Kube.CoreV1().Pods(e.Namespace).ProxyGet("http", pod.Name, "9121", "metrics", nil).DoRaw(e.Context())
			for _, line := range lines {
				if failure == nil && !strings.Contains(string(page), "\n"+line+"\n") {
					failure = fmt.Errorf("%s does not report %s", pod.Name, line)
				}
			}
			err = errors.Join(err, failure)
		}
		return err
	})
}

func TestExporterUnderMutualTLS(t *testing.T) {
	e := kit.NewSlow(t)
	oldCA, newCA := kit.NewCA("old"), kit.NewCA("new")
	first, second := oldCA.Leaf(e.Names("c")), newCA.Leaf(e.Names("c"))
	e.Secret("tls", first.Data())
	c := e.Cluster("c", `{shards: 1, users: [`+adminUser+`],
		tls: {enabled: true, existingSecret: tls, requireClientCertificate: true, rotation: {clientTrustDelay: 0s, retireAfter: 0s}},
		exporter: {enabled: true, args: [--ping-on-connect], resources: {requests: {memory: 20Mi}}},
		containers: [{name: metrics-exporter, env: [{name: TZ, value: UTC}]}]}`)
	c.User, c.Password, c.ClientCert = "admin", newPasswords(e, "c-users", "admin")["admin"], oldCA.Client("kit").Pair()
	c.AwaitServing(first)
	awaitScraped(e, c)
	exporter := c.Primary(0).Spec.Containers[1]
	e.Equal("its arguments", exporter.Args, []string{"--ping-on-connect"})
	e.Equal("its memory", exporter.Resources.Requests.Memory().String(), "20Mi")
	e.Equal("its last variable", exporter.Env[len(exporter.Env)-1].Name, "TZ")

	e.Step("a change of CA does not concern it")
	record := c.Record()
	c.ClientCert = newCA.Client("kit").Pair()
	e.Secret("tls", second.Data())
	awaitCurrent(c, second)
	awaitScraped(e, c)
	e.Must(record.NoRestart())

	e.Step("its user was refused nothing that it asked, and can read no key and no setting")
	refusals, err := c.Primary(0).Do("ACL", "LOG").Slice()
	e.Must(err)
	if log := fmt.Sprint(refusals); strings.Contains(log, "_exporter") {
		e.Errorf("the ACL log has %s", log)
	}
	user := "_exporter" + strings.Repeat(".", 247)
	for _, command := range []string{"GET key", "CONFIG GET primaryauth"} {
		e.Must(c.Answers(c.Target(), "no permissions", words("ACL DRYRUN "+user+" "+command)...))
	}
}

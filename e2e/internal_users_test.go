package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"valkey-tls-operator/e2e/kit"
)

const (
	// Valkey 9.1.0 cuts a certificate's name at 255 bytes, so no certificate can name a longer user.
	cuttingValkey = "valkey/valkey:9.1.0"
	// The lab's stand-in for a Valkey that does not. Only its version text differs, so these cases judge the users' names.
	standInValkey = "valkey/valkey:9.1.0-says-9.1.2"

	certificateUser = `{name: app, certificate: {secretName: app}, permissions: "~* +@all"}`
)

var (
	stemOfUser = regexp.MustCompile(`^_[a-z]+`)
	secretPart = regexp.MustCompile(`[[:alnum:]]{16,}`)
)

// enabledInternalUsers reads the answer to ACL LIST.
func enabledInternalUsers(list []string) (names []string) {
	for _, line := range list {
		if fields := strings.Fields(line); strings.HasPrefix(fields[1], "_") && fields[2] == "on" {
			names = append(names, fields[1])
		}
	}
	return names
}

func internalUsersOf(e *kit.Case, node kit.Node) []string {
	e.Helper()
	list, err := node.Do("ACL", "LIST").StringSlice()
	e.Must(err)
	return enabledInternalUsers(list)
}

// stemsOf sorts users into those whose name has no secret part, and those whose name has one.
func stemsOf(users []string) (plain, secret []string) {
	for _, user := range users {
		if stem := stemOfUser.FindString(user); secretPart.MatchString(user[len(stem):]) {
			secret = append(secret, stem)
		} else {
			plain = append(plain, stem)
		}
	}
	return slices.Compact(plain), slices.Compact(secret)
}

var internalUsers = []string{"_exporter", "_operator", "_probe", "_replication"}

// expectInternalUsers checks which users have a plain name on each node, and that all who log in can still do their work.
func expectInternalUsers(e *kit.Case, c *kit.Cluster, wantPlain []string) {
	e.Helper()
	for _, node := range c.MustNodes() {
		users := internalUsersOf(e, node)
		plain, secret := stemsOf(users)
		e.Equal("the users with a plain name on "+node.Name, plain, wantPlain)
		e.Equal("the users with a secret name on "+node.Name, secret, internalUsers)
		for _, user := range users {
			if part := secretPart.FindString(user); part != "" {
				e.NeverShow(part)
			}
		}
		e.Kubectl(append([]string{"exec", node.Name, "--"}, node.Spec.Containers[0].ReadinessProbe.Exec.Command...)...)
	}
	c.Relink()
	awaitScraped(e, c)
	e.Must(c.Answers(c.WithSecret("app"), "app", "ACL", "WHOAMI"))
}

// exportedPair has a replica and exporters, and the kit logs in as admin.
func exportedPair(e *kit.Case, image string, users ...string) *kit.Cluster {
	e.Helper()
	password := newPasswords(e, "c-users", "admin")["admin"]
	c := e.Cluster("c", fmt.Sprintf(`{shards: 1, replicas: 1, image: %q, exporter: {enabled: true},
		tls: {enabled: true, issuerRef: {name: ca}}, users: [%s]}`, image, strings.Join(users, ", ")))
	c.User, c.Password = "admin", password
	c.AwaitServing(c.AwaitIssued(nil))
	return c
}

func TestInternalUsersThroughAnUpgradeOfValkeyAndBack(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	e.Issuer("ca", kit.NewCA("root"))
	c := exportedPair(e, cuttingValkey, adminUser, certificateUser)
	keys, writes := c.FillMixed(200, 0), c.LoadWith(c.WithSecret("app"), kit.Reconnecting)
	exporter := c.Primary(0).Spec.Containers[1].Image
	e.Equal(exporter+" is in full", strings.HasPrefix(exporter, "docker.io/oliver006/redis_exporter:"), true)
	// With no volume, the data gets through only if an old node and a new one can replicate.
	rollTo := func(image, version string) {
		e.Helper()
		record := c.Record()
		c.Patch(fmt.Sprintf(`{image: %q}`, image))
		c.AwaitSettled()
		expectVersion(e, c, version)
		e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	}

	e.Step("9.1.0 is warned of, and keeps the padded users that an older operator logs in as")
	awaitWarned(e, c, "ValkeyVulnerable", "9.1.0", "CVE-2026-56684")
	expectInternalUsers(e, c, internalUsers)

	e.Step("a Valkey that does not cut names has none of them")
	rollTo(standInValkey, "9.1.2")
	awaitNotWarned(e, c, "ValkeyVulnerable")
	expectInternalUsers(e, c, nil)

	e.Step("nor does a server that starts while no operator runs")
	operator.Stop()
	c.Crash(c.Replica(0).Pod)
	e.Eventually("the replica is back", c.Healthy)
	expectInternalUsers(e, c, nil)
	operator.Start()

	e.Step("back on 9.1.0, they are there again")
	rollTo(cuttingValkey, "9.1.0")
	awaitWarned(e, c, "ValkeyVulnerable")
	expectInternalUsers(e, c, internalUsers)
	keys.ExpectIntact()
	writes.ExpectClean()
}

// watchForPlainNames checks that no node takes logins by certificate while it has a user whose name anyone could know.
func watchForPlainNames(e *kit.Case, c *kit.Cluster) (never func() error) {
	var judged atomic.Bool
	stop := e.Throughout("no certificate can name an internal user", func() error {
		// A node that is away lets nobody in.
		nodes, _ := c.Nodes()
		for _, node := range nodes {
			var setting *redis.MapStringStringCmd
			var list *redis.StringSliceCmd
			client := node.Client()
			_, err := client.TxPipelined(e.Context(), func(all redis.Pipeliner) error {
				setting, list = all.ConfigGet(e.Context(), "tls-auth-clients-user"), all.ACLList(e.Context())
				return nil
			})
			client.Close()
			if err != nil || setting.Val()["tls-auth-clients-user"] == "off" {
				continue
			}
			judged.Store(true)
			if plain, _ := stemsOf(enabledInternalUsers(list.Val())); plain != nil {
				return fmt.Errorf("%s has %v under plain names", node.Name, plain)
			}
		}
		return nil
	})
	return func() error {
		return errors.Join(stop(), kit.Same("a node took logins by certificate", judged.Load(), true))
	}
}

func TestCertificateLoginsAreTurnedOnWhereNamesAreNotCut(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	e.Issuer("ca", kit.NewCA("root"))
	c := exportedPair(e, standInValkey, adminUser)
	awaitScraped(e, c)
	keys, writes, record := c.FillMixed(200, 0), c.Load(), c.Record()

	e.Step("the plain names go before the first certificate can log in")
	never := watchForPlainNames(e, c)
	setUsers(c, adminUser, certificateUser)
	app := c.WithSecret("app")
	e.Eventually("the certificate logs in", func() error { return c.Answers(app, "app", "ACL", "WHOAMI") })
	c.AwaitSettled()
	c.Relink()
	e.Must(errors.Join(never(), record.NoRestart()))

	e.Step("a running exporter knows only its plain name, and the warning says what to do")
	awaitWarned(e, c, "ExporterLockedOut", "restart")
	e.Patch("ValkeyCluster", c.Name, `{metadata: {annotations: {valkey.io/restart-requested: exporters}}}`)
	record.AwaitRestarts(2)
	c.AwaitSettled()
	awaitNotWarned(e, c, "ExporterLockedOut")
	expectInternalUsers(e, c, nil)
	e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))

	e.Step("the operator's password changes, and slots move, under the secret names")
	changePassword(e, c.Object("operator"), "password")
	c.Patch(`{shards: 2, replicas: 0}`)
	c.AwaitSettled()
	expectBalanced(e, c, 2)
	expectInternalUsers(e, c, nil)
	keys.ExpectIntact()
	writes.ExpectClean()

	e.Step("this version was never warned of")
	events, err := c.Events()
	e.Must(err)
	for _, event := range events {
		e.Equal("the event "+event.Message+" is ValkeyVulnerable", event.Reason == "ValkeyVulnerable", false)
	}

	e.Step("the same manifest gives other names the next time")
	earlier := internalUsersOf(e, c.Primary(0))
	e.Delete("ValkeyCluster", c.Name)
	awaitOnlyLeft(e, "Secret/c-users", "Secret/ca-ca")
	again := exportedPair(e, standInValkey, adminUser, certificateUser)
	expectInternalUsers(e, again, nil)
	for _, user := range internalUsersOf(e, again.Primary(0)) {
		e.Equal(stemOfUser.FindString(user)+" has its earlier name", slices.Contains(earlier, user), false)
	}
}

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// The kit itself logs in as this user, once a cluster has any.
const adminUser = `{name: admin, permissions: "~* &* +@all"}`

// newPasswords puts a random password under each key of a Secret.
func newPasswords(e *kit.Case, secret string, keys ...string) map[string]string {
	e.Helper()
	passwords, data := map[string]string{}, kit.Data{}
	for _, key := range keys {
		passwords[key] = rand.Text()
		data[key] = []byte(passwords[key])
		e.NeverShow(passwords[key])
	}
	e.Secret(secret, data)
	return passwords
}

// changePassword replaces one key of a Secret.
func changePassword(e *kit.Case, secret, key string) string {
	e.Helper()
	password := rand.Text()
	e.NeverShow(password)
	e.Patch("Secret", secret, fmt.Sprintf(`{stringData: {%s: %q}}`, key, password))
	return password
}

func setUsers(c *kit.Cluster, users ...string) {
	c.Patch("{users: [" + strings.Join(users, ", ") + "]}")
}

func awaitLogin(e *kit.Case, c *kit.Cluster, user, password string) {
	e.Helper()
	e.Eventually(user+" logs in on every node", func() error { return c.Answers(c.WithPassword(user, password), "PONG", "PING") })
}

// holdAs opens a connection to each node. The result counts those that are still the same connection.
func holdAs(e *kit.Case, c *kit.Cluster, target load.Target) (stillOpen func() int) {
	e.Helper()
	var checks []func() error
	for _, node := range c.MustNodes() {
		client := node.ClientAs(target)
		e.Cleanup(func() { client.Close() })
		// A name lasts as long as its connection.
		e.Must(client.Do(e.Context(), "CLIENT", "SETNAME", "held").Err())
		checks = append(checks, func() error { return client.ClientGetName(e.Context()).Err() })
	}
	return func() (open int) {
		for _, check := range checks {
			if check() == nil {
				open++
			}
		}
		return open
	}
}

func TestUsers(t *testing.T) {
	e := kit.NewSlow(t)
	const app = `{name: app, passwordSecret: {name: app, keys: [blue, green]},
		keys: {readWrite: ["load:*", probe], readOnly: ["read:*"], writeOnly: ["write:*"]}, channels: {patterns: ["news.*"]},
		commands: {allow: ["@read", "@write", "@pubsub", "@connection"], deny: [del]}, permissions: "+cluster|slots (~other +get)"}`
	c := e.Cluster("c", `{shards: 1, replicas: 1, users: [`+adminUser+`, `+app+`]}`)

	e.Step("without its passwords a cluster does not start, rather than start open")
	c.AwaitCondition("Ready=False/UserSecretMissing", "c-users")
	e.Equal("the number of StatefulSets", len(e.List("StatefulSet")), 0)
	c.User, c.Password = "admin", newPasswords(e, "c-users", "admin")["admin"]
	passwords := newPasswords(e, "app", "blue", "green")
	c.AwaitSettled()
	record := c.Record()

	e.Step("each field is a rule on each node, and default is off")
	expectRules := func() {
		e.Helper()
		for _, allowed := range []string{"SET load:1 v", "GET read:1", "SET write:1 v", "PUBLISH news.1 v", "GET other"} {
			e.Must(c.Answers(c.Target(), "OK", words("ACL DRYRUN app "+allowed)...))
		}
		for _, denied := range []string{"SET read:1 v", "GET write:1", "GET x", "DEL load:1", "PUBLISH x v", "SET other v", "CONFIG GET port"} {
			e.Must(c.Answers(c.Target(), "no permissions", words("ACL DRYRUN app "+denied)...))
		}
		e.Must(c.Answers(c.WithPassword("", ""), "NOAUTH", "PING"))
	}
	expectRules()

	e.Step("one of two passwords changes, while a client uses the other")
	writes := c.LoadWith(c.WithPassword("app", passwords["green"]), kit.Reconnecting)
	held := holdAs(e, c, c.WithPassword("app", passwords["blue"]))
	awaitLogin(e, c, "app", changePassword(e, "app", "blue"))
	e.Must(c.Answers(c.WithPassword("app", passwords["blue"]), "WRONGPASS", "PING"))
	e.Equal("the connections still open under the old password", held(), 2)

	e.Step("more users, live")
	setUsers(c, adminUser, app,
		`{name: default, nopass: true, commands: {allow: [ping]}}`,
		`{name: suspended, enabled: false, passwordSecret: {name: app, keys: [green]}, commands: {allow: [ping]}}`,
		`{name: locked, resetpass: true, passwordSecret: {name: app, keys: [green]}, commands: {allow: [ping]}}`)
	c.AwaitSettled()
	e.Must(errors.Join(
		c.Answers(c.WithPassword("", ""), "PONG", "PING"),
		c.Answers(c.WithPassword("", ""), "NOPERM", "DBSIZE"),
		c.Answers(c.WithPassword("suspended", passwords["green"]), "WRONGPASS", "PING"),
		c.Answers(c.WithPassword("locked", passwords["green"]), "WRONGPASS", "PING")))
	setUsers(c, adminUser, app)
	c.AwaitSettled()
	e.Must(record.NoRestart())

	e.Step("a new pod starts with the same users")
	c.ReplacePod(c.Replica(0).Name)
	c.AwaitSettled()
	expectRules()
	writes.ExpectClean()

	e.Step("removing a user closes its connections")
	held = holdAs(e, c, c.WithPassword("app", passwords["green"]))
	setUsers(c, adminUser)
	c.AwaitSettled()
	e.Equal("the connections still open", held(), 0)
	e.Must(c.Answers(c.WithPassword("app", passwords["green"]), "WRONGPASS", "PING"))

	e.Step("with no user left, default is as in stock Valkey")
	c.Patch(`{users: null}`)
	c.User, c.Password = "", ""
	c.AwaitSettled()
	e.Must(c.Answers(c.Target(), "default", "ACL", "WHOAMI"))
}

func words(command string) (args []any) {
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	return args
}

func TestTextStaysOneValue(t *testing.T) {
	e := kit.NewSlow(t)
	const (
		title = `{title} "quoted" \n 'port' 1 # é`
		ident = `a "b" $(POD_NAME) \x41`
		name  = `"o'dd\`
		key   = `a"b'c#`
	)
	odd := fmt.Sprintf(`{name: %q, passwordSecret: {name: odd, keys: [password]}, keys: {readWrite: [%q]}, commands: {allow: [ping, get]}}`, name, key)
	password := "two \"lines\"\n+@all nopass " + rand.Text()
	e.Secret("odd", kit.Data{"password": []byte(password)})
	c := e.Cluster("c", fmt.Sprintf(`{shards: 1, replicas: 1, users: [%s], config: {syslog-ident: %q}}`, adminUser, ident))
	c.User, c.Password = "admin", newPasswords(e, "c-users", "admin")["admin"]
	c.AwaitSettled()
	expectAsWritten := func() {
		e.Helper()
		for _, node := range c.MustNodes() {
			e.Equal("a live setting of "+node.Name, node.Config("proc-title-template"), title)
			e.Equal("a start-up setting of "+node.Name, node.Config("syslog-ident"), ident)
		}
		e.Must(errors.Join(
			c.Answers(c.WithPassword(name, password), "PONG", "PING"),
			c.Answers(c.WithPassword(name, "two"), "WRONGPASS", "PING"),
			c.Answers(c.Target(), "OK", "ACL", "DRYRUN", name, "GET", key),
			c.Answers(c.Target(), "no permissions", "ACL", "DRYRUN", name, "GET", "a")))
	}

	e.Step("quotes, spaces and backslashes arrive as written")
	setUsers(c, adminUser, odd)
	c.Patch(fmt.Sprintf(`{config: {proc-title-template: %q}}`, title))
	c.AwaitSettled()
	expectAsWritten()
	record := c.Record()

	e.Step("what cannot be one value is refused by name")
	for user, message := range map[string]string{`"a b"`: "no space", `"a\nuser b"`: "no space", `_operator`: "operator's own"} {
		e.Contains("the verdict on "+user, fmt.Sprint(e.Admit("d", `{shards: 1, users: [{name: `+user+`}]}`)), "is invalid", message)
	}
	for field, rule := range map[string]string{
		"keys.readOnly":     `keys: {readOnly: ["a +@all"]}`,
		"channels.patterns": `channels: {patterns: ["a\n+@all"]}`,
		"commands.allow":    `commands: {allow: ["get ~*"]}`,
		"permissions":       `permissions: "+get\nuser default on nopass"`,
	} {
		setUsers(c, adminUser, odd, `{name: bad, nopass: true, `+rule+`}`)
		c.AwaitCondition("Degraded=True/InvalidSpec", `"bad"`, field)
	}
	setUsers(c, adminUser, odd)
	for setting, message := range map[string]string{`maxmemory: "1gb\nport 1"`: "line break", `"port 1\nmaxmemory": 1gb`: "not the name of a setting"} {
		c.Patch(`{config: {` + setting + `}}`)
		c.AwaitCondition("Degraded=True/InvalidSpec", "spec.config", message)
		c.Patch(`{config: {maxmemory: null, "port 1\nmaxmemory": null}}`)
	}

	e.Step("what Valkey refuses is tried on one node, and holds back nothing else")
	c.Patch(`{config: {maxmemory-policy: nonsense}}`)
	setUsers(c, adminUser, odd, `{name: early, nopass: true, commands: {allow: [ping]}}`)
	c.AwaitCondition("Degraded=True/SettingRejected", "maxmemory-policy")
	awaitLogin(e, c, "early", "any")
	c.AwaitSettled()
	e.Must(c.Answers(c.Target(), "noeviction", "CONFIG", "GET", "maxmemory-policy"))
	setUsers(c, adminUser, odd, `{name: bad, nopass: true, commands: {allow: [nonsense]}}`)
	c.AwaitCondition("Degraded=True/SettingRejected", `"bad"`, "+nonsense")
	c.AwaitSettled()
	e.Must(c.Answers(c.WithPassword("bad", "any"), "WRONGPASS", "PING"))
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))

	e.Step("a pod that starts meanwhile has the last good settings, from its files")
	c.ReplacePod(c.Replica(0).Name)
	c.AwaitSettled()
	expectAsWritten()

	setUsers(c, adminUser, odd)
	c.Patch(`{config: {maxmemory-policy: allkeys-lru}}`)
	c.AwaitCondition("Degraded=False")
	c.AwaitSettled()
	e.Must(c.Answers(c.Target(), "allkeys-lru", "CONFIG", "GET", "maxmemory-policy"))
}

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

// libraries are the programs of e2e/clients.
var libraries = []string{"valkey-cli", "redis-rs", "valkey-py", "go-redis", "ioredis", "lettuce"}

func startClientsCase(t *testing.T) (e *kit.Case, folder string) {
	kit.LabOnly(t)
	if folder = os.Getenv("E2E_CLIENTS"); folder == "" {
		t.Skip("needs the client programs: run make clients")
	}
	return kit.NewSlow(t), folder
}

func TestClientLibrariesVerify(t *testing.T) {
	e, folder := startClientsCase(t)
	ca := kit.NewCA("root")
	service := "valkey-c-client." + e.Namespace + ".svc." + kit.ClusterDomain
	withoutPods := ca.Leaf([]string{service})
	e.Secret("tls", withoutPods.Data())
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, existingSecret: tls}}`)
	c.AwaitServing(withoutPods)
	e.Secret("right-ca", ca.Client("app").Data())
	e.Secret("wrong-ca", with(ca.Client("app").Data(), "ca.crt", kit.NewCA("other").PEM()))
	rightCA, wrongCA := e.Mount("right-ca"), e.Mount("wrong-ca")

	start := func(library, files string) *kit.Program {
		return c.StartProgram(filepath.Join(folder, library), "cluster", service+":6379", files)
	}

	e.Step("the certificate names the Service but not the node; valkey-cli checks no name, as the docs warn")
	start("valkey-cli", rightCA).AwaitWrites()
	for _, library := range libraries[1:] {
		start(library, rightCA).ExpectRefusal()
	}

	e.Step("with all its names, only the CA decides")
	named := ca.Leaf(e.Names("c"))
	e.Secret("tls", named.Data())
	c.AwaitServing(named)
	for _, library := range libraries {
		start(library, wrongCA).ExpectRefusal()
		start(library, rightCA).AwaitWrites()
	}
}

func TestClientLibrariesThroughRotationAndCAChange(t *testing.T) {
	e, folder := startClientsCase(t)
	c, _ := startShop(e, 2)
	service, mount := "valkey-shop-client."+e.Namespace+".svc."+kit.ClusterDomain, e.Mount("app-valkey")
	var programs []*kit.Program
	for _, library := range libraries {
		programs = append(programs, c.StartProgram(filepath.Join(folder, library), "cluster", service+":6379", mount))
	}
	awaitWrites(e, programs)

	e.Step("a renewal, by rolling restart")
	record := c.Record()
	renewed := c.Renew()
	c.AwaitServing(renewed)
	e.Must(record.OrderedRoll())
	awaitWrites(e, programs)

	e.Step("a change of CA")
	changeCA(e, c, renewed, func() *kit.Cert { return rekeyShopCA(e, c) }, func(phase string) {
		if phase == "AwaitingClients" {
			awaitWrites(e, programs)
		}
	})
	awaitWrites(e, programs)

	e.Step("with the old root gone, only a client that has loaded its new certificate can connect again")
	for _, node := range c.MustNodes() {
		e.Must(node.Do("CLIENT", "KILL", "USER", "app").Err())
	}
	awaitWrites(e, programs)
	var err error
	for _, program := range programs {
		err = errors.Join(err, program.Stop())
	}
	e.Must(err)
}

// These are the programs for a Valkey.
var (
	plainLibraries = append([]string{"valkey-go"}, libraries...)
	queues         = []string{"celery", "bullmq"}
)

func TestClientLibrariesVerifyAValkey(t *testing.T) {
	e, folder := startClientsCase(t)
	c := issued(e, kit.Valkey, `replicas: 0`)
	right, err := e.ReadSecret(c.Object("binding"))
	e.Must(err)
	e.Secret("wrong-ca", with(right, "ca.crt", kit.NewCA("other").PEM()))
	e.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: alias},
		spec: {ports: [{port: 6379}], selector: {statefulset.kubernetes.io/pod-name: %s}}}`, c.Primary(0).Name))
	e.Secret("wrong-name", with(right, "host", []byte("alias."+e.Namespace+".svc."+kit.ClusterDomain)))
	binding, wrongCA, wrongName := e.Mount(c.Object("binding")), e.Mount("wrong-ca"), e.Mount("wrong-name")

	e.Step("valkey-cli checks no name, and so shows that the alias leads to the node")
	c.StartProgram(filepath.Join(folder, "valkey-cli"), "plain", wrongName).AwaitWrites()
	verify := func(program, mode string) {
		e.Step("%s", program)
		start := func(files string) *kit.Program { return c.StartProgram(filepath.Join(folder, program), mode, files) }
		if program != "valkey-cli" {
			start(wrongName).ExpectRefusal()
		}
		start(wrongCA).ExpectRefusal()
		start(binding).AwaitWrites()
	}
	for _, library := range plainLibraries {
		verify(library, "plain")
	}
	for _, queue := range queues {
		verify(queue, "produce")
	}
}

func TestClientLibrariesLogInToACluster(t *testing.T) {
	e, folder := startClientsCase(t)
	// The rights that docs/users.md gives for all libraries.
	const rights = `keys: {readWrite: ["app:*"]}, commands: {allow: ["@read", "@write", "@connection"], deny: ["@dangerous", "@scripting"]},
		permissions: "+cluster|slots +cluster|shards +cluster|nodes +cluster|info +info"`
	service := "valkey-c-client." + e.Namespace + ".svc." + kit.ClusterDomain
	expectEveryLogin(e, kit.ValkeyCluster, `shards: 1`, rights, libraries, func(c *kit.Cluster, library, files string) *kit.Program {
		return c.StartProgram(filepath.Join(folder, library), "cluster", service+":6379", files)
	})
}

func TestClientLibrariesLogInToAValkey(t *testing.T) {
	e, folder := startClientsCase(t)
	expectEveryLogin(e, kit.Valkey, `replicas: 0`, `permissions: "~* &* +@all -@admin"`, slices.Concat(plainLibraries, queues), starter(folder, "plain"))
}

// starter starts a library in that mode, or the producer of a queue.
func starter(folder, mode string) func(c *kit.Cluster, program, files string) *kit.Program {
	return func(c *kit.Cluster, program, files string) *kit.Program {
		if slices.Contains(queues, program) {
			return c.StartProgram(filepath.Join(folder, program), "produce", files)
		}
		return c.StartProgram(filepath.Join(folder, program), mode, files)
	}
}

// expectEveryLogin has each program write with a password, with a certificate, and with both. `default` is off.
func expectEveryLogin(e *kit.Case, kind, size, rights string, programs []string, start func(c *kit.Cluster, program, files string) *kit.Program) {
	e.Issuer("ca", kit.NewCA("root"))
	admin := newPasswords(e, "c-users", "admin")["admin"]
	c := e.Make(kind, "c", fmt.Sprintf(`{%s, tls: {enabled: true, issuerRef: {name: ca}, internalCA: {managed: true}}, users: [
		{name: admin, permissions: "~* &* +@all"},
		{name: knows, generatedSecret: knows, %[2]s},
		{name: holds, certificate: {secretName: holds}, allowNamespaces: [%[3]s], %[2]s},
		{name: powerless, certificate: {secretName: powerless}}]}`, size, rights, e.Namespace))
	c.User, c.Password = "admin", admin
	e.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: delivered, annotations: {valkey.io/inject-user-from: %s/c/holds}}}`, e.Namespace))
	c.AwaitServing(c.AwaitIssued(nil))
	c.Await("has delivered the certificate", func(s kit.Status) bool { return s.Injection("Secret", e.Namespace, "delivered") == "Current" })

	running := map[string]*kit.Program{}
	restartWith := func(secret string) {
		e.Helper()
		files := e.Mount(secret)
		for _, name := range programs {
			// A producer sets no key that Stop could read back.
			if old := running[name]; old != nil && !slices.Contains(queues, name) {
				e.Must(old.Stop())
			}
			running[name] = start(c, name, files)
		}
		awaitWrites(e, slices.Collect(maps.Values(running)))
	}

	e.Step("a password alone")
	restartWith("knows")

	e.Step("the password changes, and every connection is closed")
	old, err := e.ReadSecret("knows")
	e.Must(err)
	e.Patch(kind, "c", fmt.Sprintf(`{metadata: {annotations: {valkey.io/password-requested: "%s knows 3s"}}}`, time.Now().UTC().Format(time.RFC3339)))
	e.Eventually("the old password is refused", func() error {
		return c.Answers(c.WithPassword("knows", string(old["password"])), "WRONGPASS", "PING")
	})
	e.Must(c.Primary(0).Do("CLIENT", "KILL", "USER", "knows").Err())
	// It keeps the password that it started with, as the docs say.
	delete(running, "celery")
	awaitWrites(e, slices.Collect(maps.Values(running)))

	e.Step("a certificate alone, beside a username")
	restartWith("delivered")

	e.Step("both: the certificate gets past the handshake, and only the password gives any right")
	c.ClientCert = e.PairIn("powerless")
	c.Patch(`{tls: {requireClientCertificate: true}}`)
	e.Equal("the mode", c.AwaitSettled().TLS.Mode, "mTLS")
	password, err := e.ReadSecret("knows")
	certificate, certificateErr := e.ReadSecret("powerless")
	e.Must(errors.Join(err, certificateErr))
	e.Secret("both", with(with(password, "tls.crt", certificate["tls.crt"]), "tls.key", certificate["tls.key"]))
	restartWith("both")
}

// application is a kit.Program or a kit.Queue.
type application interface {
	AwaitWrites()
	Stop() error
	NoReadOnly() error
}

func awaitWrites[A application](e *kit.Case, applications []A) {
	e.Helper()
	for _, app := range applications {
		app.AwaitWrites()
	}
}

func TestClientLibrariesAndQueuesOnAValkey(t *testing.T) {
	e, folder := startClientsCase(t)
	c := issued(e, kit.Valkey, `replicas: 1`)
	binding := e.Mount(c.Object("binding"))
	var applications []application
	for _, library := range plainLibraries {
		applications = append(applications, c.StartProgram(filepath.Join(folder, library), "plain", binding))
	}
	for _, queue := range queues {
		applications = append(applications, c.StartQueue(filepath.Join(folder, queue), binding))
	}
	expectUndisturbed(e, c, applications...)
}

func TestClientLibrariesShardAPool(t *testing.T) {
	e, folder := startClientsCase(t)
	c := issued(e, kit.ValkeyPool, `shards: 2, replicas: 1`)
	ring := c.StartProgram(filepath.Join(folder, "go-redis"), "ring", e.Mount(c.Object("binding")))
	e.Eventually("each shard has keys", func() error {
		return kit.Same("the smaller share is empty", min(c.Primary(0).KeyCount(), c.Primary(1).KeyCount()) == 0, false)
	})
	// Its keys are read back by another Ring, which has to look for each in the same shard.
	expectUndisturbed(e, c, ring)
}

// expectUndisturbed takes a Valkey or a pool of `issued` through every planned change, while the applications write.
func expectUndisturbed(e *kit.Case, c *kit.Cluster, applications ...application) {
	awaitWrites(e, applications)
	// It counts even a READONLY that a retry hides, also from a node that is then replaced.
	writes := c.Load()

	e.Step("a renewal, by reload")
	record := c.Record()
	c.AwaitServing(c.Renew())
	e.Must(record.NoRestart())
	awaitWrites(e, applications)

	e.Step("a renewal, by rolling restart")
	c.Patch(`{tls: {rotation: {strategy: RollingRestart}}}`)
	c.AwaitSettled()
	record = c.Record()
	renewed := c.Renew()
	c.AwaitServing(renewed)
	e.Must(record.OrderedRoll())
	awaitWrites(e, applications)

	e.Step("a change of CA, by reload")
	c.Patch(`{tls: {rotation: {strategy: Reload}}}`)
	changeCA(e, c, renewed, func() *kit.Cert { e.Issuer("ca", kit.NewCA("second")); return c.Renew() }, nil)
	awaitWrites(e, applications)

	e.Step("a switchover closes every connection, and only a client that has loaded the new root can make another")
	c.Switchover()
	awaitWrites(e, applications)

	var err error
	for _, app := range applications {
		err = errors.Join(err, app.Stop(), app.NoReadOnly())
	}
	for _, node := range c.MustNodes() {
		stats, infoErr := node.Fields("INFO", "errorstats")
		err = errors.Join(err, infoErr, kit.Same("what "+node.Name+" has counted of READONLY", stats["errorstat_READONLY"], ""))
	}
	writes.ExpectClean()
	e.Must(err)
}

// valkey-cli has no Sentinel mode.
var sentinelLibraries = []string{"valkey-go", "redis-rs", "valkey-py", "go-redis", "ioredis", "lettuce"}

func TestClientLibrariesVerifySentinelsAndTheirPrimary(t *testing.T) {
	e, folder := startClientsCase(t)
	ca, domain := kit.NewCA("root"), "."+e.Namespace+".svc."+kit.ClusterDomain
	names, alias := append(e.ValkeyNames("c"), "valkey-c-sentinel"+domain), "alias"+domain
	withoutAlias := ca.Leaf(names)
	e.Secret("tls", withoutAlias.Data())
	c := e.Make(kit.Valkey, "c", `{replicas: 1, sentinel: {}, tls: {enabled: true, existingSecret: tls}}`)
	c.AwaitServing(withoutAlias)
	e.Apply(`{apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {ports: [{port: 26379}], selector: {valkey.io/role: sentinel}}}`)
	binding, err := e.ReadSecret(c.Object("binding"))
	e.Must(err)
	e.Secret("wrong-ca", with(binding, "ca.crt", kit.NewCA("other").PEM()))
	e.Secret("by-alias", with(binding, "sentinel-nodes", []byte(alias+":26379")))
	wrongCA, byAlias := e.Mount("wrong-ca"), e.Mount("by-alias")
	serve := func(names ...string) {
		leaf := ca.Leaf(names)
		e.Secret("tls", leaf.Data())
		c.AwaitServing(leaf)
	}
	// They start together, since most try for half a minute before they give up.
	expect := func(outcome func(*kit.Program), files string) {
		var programs []*kit.Program
		for _, program := range slices.Concat(sentinelLibraries, queues) {
			programs = append(programs, starter(folder, "sentinel")(c, program, files))
		}
		for _, program := range programs {
			outcome(program)
		}
	}

	e.Step("another CA")
	expect((*kit.Program).ExpectRefusal, wrongCA)

	e.Step("the certificate names the primary, but not the address of the Sentinels")
	expect((*kit.Program).ExpectRefusal, byAlias)

	e.Step("it names that address and the client Service, but not the primary")
	serve(alias, "valkey-c-client"+domain)
	expect((*kit.Program).ExpectRefusal, byAlias)

	e.Step("it names both")
	serve(append(names, alias)...)
	expect((*kit.Program).AwaitWrites, byAlias)
}

func TestClientLibrariesLogInThroughSentinels(t *testing.T) {
	e, folder := startClientsCase(t)
	// The rights that docs/clients.md gives for all libraries.
	const rights = `permissions: "~* &* +@all -@admin +role"`
	expectEveryLogin(e, kit.Valkey, `replicas: 1, sentinel: {}`, rights, slices.Concat(sentinelLibraries, queues), starter(folder, "sentinel"))
}

func TestClientLibrariesAndQueuesFollowSentinels(t *testing.T) {
	e, folder := startClientsCase(t)
	operator := e.OwnOperator()
	c := issued(e, kit.Valkey, `replicas: 1, sentinel: {}`)
	binding := e.Mount(c.Object("binding"))
	var applications []application
	for _, library := range sentinelLibraries {
		applications = append(applications, c.StartProgram(filepath.Join(folder, library), "sentinel", binding))
	}
	for _, queue := range queues {
		applications = append(applications, c.StartQueue(filepath.Join(folder, queue), binding))
	}
	awaitWrites(e, applications)

	e.Step("a renewal, which restarts each Sentinel's process")
	renewed := c.Renew()
	c.AwaitServing(renewed)
	awaitWrites(e, applications)

	e.Step("a change of CA")
	changeCA(e, c, renewed, func() *kit.Cert { e.Issuer("ca", kit.NewCA("second")); return c.Renew() }, nil)
	awaitWrites(e, applications)

	e.Step("a switchover, which only a client that has loaded the new root can follow")
	c.Switchover()
	awaitWrites(e, applications)

	e.Step("a crash with no operator, so that only the Sentinels lead to the new primary")
	operator.Stop()
	primary, heir := c.Primary(0), c.Replica(0)
	holdWritesUntilReplicated(e, c, primary)
	c.Crash(primary.Pod)
	e.Eventually("the Sentinels name the heir", func() error { return c.SentinelsName(heir) })
	awaitWrites(e, applications)

	operator.Start()
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	var err error
	for _, app := range applications {
		err = errors.Join(err, app.Stop())
	}
	e.Must(err)
}

// holdWritesUntilReplicated leaves a crash no acknowledged write to lose, so that any loss is a client's doing.
func holdWritesUntilReplicated(e *kit.Case, c *kit.Cluster, primary kit.Node) {
	e.Helper()
	own, err := e.ReadSecret(c.Object("operator"))
	e.Must(err)
	replica, login := c.Replica(primary.Shard), c.WithPassword(kit.OperatorUser, string(own["password"]))
	e.Must(primary.DoAs(login, "CLIENT", "PAUSE", kit.Patience.Milliseconds(), "WRITE").Err())
	written, err := primary.Number("replication", "master_repl_offset")
	e.Must(err)
	e.Eventually("the replica has every write", func() error {
		copied, err := replica.Number("replication", "master_repl_offset")
		return errors.Join(err, kit.Same("it is behind", copied < written, false))
	})
}

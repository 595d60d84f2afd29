package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

// libraries are the programs of e2e/clients, with what each says of an unknown CA and of a wrong name.
var libraries = []struct{ name, unknownCA, wrongName string }{
	{"valkey-cli", "certificate verify failed", ""},
	{"redis-rs", "UnknownIssuer", "not valid for name"},
	{"valkey-py", "CERTIFICATE_VERIFY_FAILED", "Hostname mismatch"},
	{"go-redis", "unknown authority", "certificate is valid for"},
	{"ioredis", "certificate", "does not match certificate's altnames"},
	{"lettuce", "PKIX path", "No subject alternative DNS name"},
}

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

	for _, library := range libraries {
		program := filepath.Join(folder, library.name)
		e.Step("%s refuses another CA", library.name)
		c.StartProgram(program, service, wrongCA).ExpectRefusal(library.unknownCA)
		if library.wrongName != "" {
			e.Step("%s refuses a node that the certificate does not name, though it names the Service", library.name)
			c.StartProgram(program, service, rightCA).ExpectRefusal(library.wrongName)
			continue
		}
		e.Step("%s checks no name, as the docs warn", library.name)
		c.StartProgram(program, c.Host(c.Object("0-0")), rightCA).AwaitWrites()
	}
}

func TestClientLibrariesThroughRotationAndCAChange(t *testing.T) {
	e, folder := startClientsCase(t)
	c, _ := startShop(e, 2)
	service, mount := "valkey-shop-client."+e.Namespace+".svc."+kit.ClusterDomain, e.Mount("app-valkey")
	var programs []*kit.Program
	for _, library := range libraries {
		programs = append(programs, c.StartProgram(filepath.Join(folder, library.name), service, mount))
	}
	awaitWrites := func() {
		e.Helper()
		for _, program := range programs {
			program.AwaitWrites()
		}
	}
	awaitWrites()

	e.Step("a renewal, by rolling restart")
	record := c.Record()
	renewed := c.Renew()
	c.AwaitServing(renewed)
	e.Must(record.OrderedRoll())
	awaitWrites()

	e.Step("a change of CA")
	changeCA(e, c, renewed, func() *kit.Cert { return rekeyShopCA(e, c) }, func(phase string) {
		if phase == "AwaitingClients" {
			awaitWrites()
		}
	})
	awaitWrites()

	e.Step("with the old root gone, only a client that has loaded its new certificate can connect again")
	for _, node := range c.MustNodes() {
		e.Must(node.Do("CLIENT", "KILL", "USER", "app").Err())
	}
	awaitWrites()
	var err error
	for _, program := range programs {
		err = errors.Join(err, program.Stop())
	}
	e.Must(err)
}

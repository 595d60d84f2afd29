package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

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
		return c.StartProgram(filepath.Join(folder, library), service, files)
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
		programs = append(programs, c.StartProgram(filepath.Join(folder, library), service, mount))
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

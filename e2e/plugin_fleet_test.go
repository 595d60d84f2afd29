package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

func inTeam(e *kit.Case, resources ...*kit.Cluster) {
	e.Helper()
	for _, c := range resources {
		e.Patch(c.Kind, c.Name, `{metadata: {labels: {team: shop}}}`)
	}
}

func TestPluginFollowsAFleetToANewCA(t *testing.T) {
	e := kit.New(t)
	old, next := kit.NewCA("old"), kit.NewCA("next")
	e.Issuer("ca", old)
	const tls = `tls: {enabled: true, issuerRef: {name: ca}, rotation: {clientTrustDelay: 1h, retireAfter: 1h}}`
	fleet := []*kit.Cluster{
		e.Cluster("c", `{shards: 1, replicas: 1, `+tls+`}`),
		e.Valkey("v", `{replicas: 0, `+tls+`}`),
		e.Pool("p", `{shards: 1, replicas: 0, `+tls+`}`),
	}
	inTeam(e, fleet...)
	leaves := map[*kit.Cluster]*kit.Cert{}
	for _, c := range fleet {
		leaves[c] = c.AwaitIssued(nil)
		c.AwaitServing(leaves[c])
	}
	e.Contains("the list", plugin(e, 0, "roots"), old.Fingerprint()[:12], "CN=old", "3 resources", "In use")

	e.Step("rotate returns once all three kinds serve a new certificate")
	e.Contains("the progress", plugin(e, 0, "rotate", "-l", "team=shop", "--timeout="+kit.Patience.String()), "3 resources: 3 done.")
	for _, c := range fleet {
		leaves[c] = c.AwaitIssued(leaves[c])
		e.Must(c.Serves(leaves[c]))
	}
	e.Contains("the error", plugin(e, 2, "rotate", "-l", "team=other"), "was found")
	e.Contains("the error", plugin(e, 2, "rotate", "-l", "team in shop"), "unable to parse")

	e.Step("while clients learn the new CA, neither may be retired")
	e.Issuer("ca", next)
	for _, c := range fleet {
		leaves[c] = c.AwaitIssued(leaves[c])
		c.AwaitPhase("AwaitingClients")
	}
	e.Contains("the old root", plugin(e, 1, "roots", old.Fingerprint()), "In use", "vkc/c", "vk/v", "vkp/p")
	e.Contains("the new root", plugin(e, 1, "roots", next.Fingerprint()), "Unknown", "Its next certificate is under this root")

	e.Step("the last resource under the old CA keeps it in use")
	for _, c := range fleet {
		e.Contains("the old root", plugin(e, 1, "roots", old.Fingerprint()[:12]), "In use")
		c.Patch(releaseClients)
		c.AwaitServing(leaves[c])
	}
	e.Contains("the old root", plugin(e, 0, "roots", old.Fingerprint()[:12]), "May retire", "still trust it")
	file := filepath.Join(t.TempDir(), "next.crt")
	e.Must(os.WriteFile(file, next.PEM(), 0o600))
	e.Contains("the new root", plugin(e, 1, "roots", "--ca", file), "certificates of 3 resources")
}

func TestPluginRootsSeesPeersSentinelsAndUsers(t *testing.T) {
	e := kit.NewSlow(t)
	root := kit.NewCA("root")
	e.Issuer("ca", root)
	c := withAdminAnd(e, kit.Valkey, certifiedApp, `replicas: 1, sentinel: {}, tls: {enabled: true, issuerRef: {name: ca}, `+managedCA+`}`)
	c.AwaitServing(c.AwaitIssued(nil))
	internal := e.AwaitIssued(c.Object("internal-ca"), nil)
	awaitAppUnder(e, internal)
	c.AwaitSettled()
	e.Contains("the server's root", plugin(e, 1, "roots", root.Fingerprint(), "-o", "json"), `"servingNodes": 5`, `"peerNodes": 0`)
	e.Contains("the internal root", plugin(e, 1, "roots", internal.Fingerprint(), "-o", "json"), `"servingNodes": 0`, `"peerNodes": 5`, `"app"`)

	e.Step("a client may still hold a certificate of the old internal CA, for as long as nodes admit it")
	next := rekeyInternalCA(e, c)
	awaitAppUnder(e, next)
	c.Await("only waits to retire the old root", func(s kit.Status) bool {
		return s.Settled() && s.TLS.Phase == "RetiringTrust" && s.User("app").Certificate.Root == next.Fingerprint()
	})
	e.Contains("the old root", plugin(e, 1, "roots", internal.Fingerprint()), "Unknown", "admits client certificates")
	c.Patch(releaseOldRoots)
	c.Await("is in phase Current", func(s kit.Status) bool { return s.Settled() && s.TLS.Phase == "Current" })
	plugin(e, 0, "roots", internal.Fingerprint())
}

func TestPluginNamesWhatItCannotRotateOrSee(t *testing.T) {
	e := kit.NewSlow(t)
	own := kit.NewCA("own")
	leaf := own.Leaf(e.ValkeyNames("asleep"))
	e.Secret("tls", leaf.Data())
	asleep := e.Valkey("asleep", `{replicas: 0, persistence: {size: 1Gi}, tls: {enabled: true, existingSecret: tls}}`)
	plain := e.Valkey("plain", `{replicas: 0, tls: {enabled: false}}`)
	c := issued(e, kit.Valkey, `replicas: 0`)
	first := c.AwaitIssued(nil)
	inTeam(e, asleep, plain, c)
	asleep.AwaitServing(leaf)
	plain.AwaitSettled()

	progress := plugin(e, 1, "rotate", "-l", "team", "--timeout="+kit.Patience.String())
	e.Contains("the progress", progress, "from Secret tls", "does not turn TLS on", "1 done, 2 refused")
	e.Must(errors.Join(c.Serves(c.AwaitIssued(first)), asleep.Serves(leaf)))

	e.Step("a hibernated resource serves nothing, and still needs its root")
	asleep.Patch(`{hibernate: true}`)
	awaitHibernated(e, asleep)
	e.Contains("its root", plugin(e, 1, "roots", own.Fingerprint()), "Unknown", "vk/asleep", "will wake")
	plugin(e, 0, "roots", kit.NewCA("unused").Fingerprint())
}

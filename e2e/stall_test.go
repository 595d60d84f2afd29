package e2e

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"strconv"
	"sync"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

func TestEveryAdmittedResourceGetsAStatus(t *testing.T) {
	e := kit.New(t)
	c := issuedCluster(e, `shards: 1`)

	e.Step("numbers that need more than 32 bits")
	c.Patch(`{config: {maxmemory: 4294967296}, rollout: {maxParallelShards: 4294967296}}`)
	c.AwaitSettled()
	e.Equal("maxmemory", c.Primary(0).Config("maxmemory"), "4294967296")
	c.AwaitServing(c.Renew())

	e.Step("the API server admits one even where the schema says int32")
	c.Patch(`{tls: {certificate: {renewBeforePercentage: 4294967296}}}`)
	c.AwaitCondition("Degraded=True/InvalidSpec", "renewBeforePercentage")
	c.Patch(`{tls: {certificate: null}}`)
	c.AwaitCondition("Degraded=False")
}

func TestABundleThatWillNotFitStopsNothingElse(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	putRoots := func(name string) {
		var bundle []byte
		for n := range 570 {
			bundle = append(bundle, kit.NewCA(fmt.Sprintf("%s root of some other organisation %d", name, n)).PEM()...)
		}
		e.ConfigMap("roots", map[string]string{"ca.crt": string(bundle)})
	}
	putRoots("old")
	first := toSecret(e, "root")()
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, existingSecret: tls, requireClientCertificate: true,
		caBundle: {configMapName: roots}, rotation: {strategy: Reload}}}`)
	c.ClientCert = first.Root().Client("app").Pair()
	c.AwaitServing(first)
	keys := c.Fill(200, 0)

	e.Step("the old roots must stay for their clients, and the new ones do not fit beside them")
	putRoots("new")
	c.AwaitCondition("TLSReady=False/MaterialTooLarge")

	e.Step("a renewal and a failover")
	second := first.Root().Leaf(e.Names("c"))
	e.Secret("tls", second.Data())
	e.Eventually("the nodes have the new certificate", func() error { return c.Serves(second) })
	heir := c.Replica(0)
	c.Destroy(c.Primary(0).Pod)
	awaitPromoted(e, heir)
	c.AwaitHealed()
	e.Must(c.Serves(second))
	keys.ExpectIntact()
	c.AwaitCondition("TLSReady=False/MaterialTooLarge")
}

func TestRefusedWritesStopNoFailoverAndNoRevocation(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	passwords := newPasswords(e, "c-users", "admin", "app")
	c := e.Cluster("c", `{shards: 1, replicas: 1, users: [`+adminUser+`, {name: app, commands: {allow: [ping]}}]}`)
	c.User, c.Password = "admin", passwords["admin"]
	c.AwaitSettled()
	awaitLogin(e, c, "app", passwords["app"])
	keys, heir := c.Fill(200, 0), c.Replica(0)
	revoked := func() error { return c.Answers(c.WithPassword("app", passwords["app"]), "WRONGPASS", "PING") }

	e.Step("a user is removed while the serving Secret cannot be written")
	allow := e.RefuseUpdatesOf(c.Object("serving"))
	setUsers(c, adminUser)
	c.AwaitCondition("Degraded=True", c.Object("serving"))
	e.Eventually("no node knows the user", revoked)

	e.Step("the primary is lost, and its new pod starts with the old users")
	c.Destroy(c.Primary(0).Pod)
	awaitPromoted(e, heir)
	e.Eventually("the cluster is whole, without the user", func() error { return errors.Join(c.Healthy(), revoked()) })
	keys.ExpectIntact()

	allow()
	c.AwaitCondition("Degraded=False")
	c.AwaitSettled()
	e.Must(revoked())
}

func TestAFrozenMountLetsNoOtherNodeExpire(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	e.OwnOperator(`nodeSelector.kubernetes\.io/hostname=n1`)
	first := toSecret(e, "old")()
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, existingSecret: tls, rotation: {strategy: Reload}},
		scheduling: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [n1]}]}]}}}}}`)
	c.AwaitServing(first)
	keys, frozen, heir := c.Fill(200, 0), c.Primary(0), c.Replica(0)
	machine := frozen.Spec.NodeName
	e.Must(kit.Same("both pods share a node", machine == heir.Spec.NodeName, false))
	// Its last call comes half a minute before its end.
	expiring := first.Root().Leaf(e.Names("c"), kit.Valid(-9*time.Minute, lastMinute))
	e.Secret("tls", expiring.Data())
	c.AwaitServing(expiring)

	e.Step("the kubelet of the primary stops, and the CA changes")
	thaw := sync.OnceFunc(func() { e.Must(kit.RunLab("kubelet", "start", machine)) })
	defer thaw()
	e.Must(kit.RunLab("kubelet", "stop", machine))
	fresh := toSecret(e, "new")()
	e.Eventually(heir.Name+" has the new certificate", func() error {
		chain, err := c.Served(heir.Pod)
		if err != nil {
			return err
		}
		return kit.Same("its certificate", kit.Fingerprint(chain[0]), fresh.Fingerprint())
	})
	e.Equal("the old certificate had expired", time.Now().After(expiring.NotAfter), false)
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	c.AwaitCondition("Degraded=True/MountStale", frozen.Name)
	keys.ExpectIntact()

	e.Step("the kubelet is back")
	thaw()
	awaitCurrent(c, fresh)
	c.AwaitCondition("Degraded=False")
	keys.ExpectIntact()
}

func TestNamespacedModeNoticesALateRenewalOfTheCA(t *testing.T) {
	e := kit.NewSlow(t)
	e.OwnOperator("watchNamespaces={" + e.Namespace + "}")
	ending := kit.NewCA("root", kit.Valid(-6*time.Minute, 2*time.Minute))
	c := e.Cluster("c", fmt.Sprintf(`{shards: 1, tls: {enabled: true, issuerRef: {name: %s, kind: ClusterIssuer}}}`, e.ClusterIssuer(ending)))
	c.AwaitEvent("ReissueRequested")
	c.Await("has settled on the reissue", func(s kit.Status) bool { return s.Settled() && s.TLS.Revision == 2 })

	e.Step("looking at the issuer again reissues nothing")
	e.Consistently(10*time.Second, "nothing more is issued", func() error { return kit.Same("the revision", c.Status().TLS.Revision, 2) })

	e.Step("the CA is renewed where the operator cannot see it")
	writes, old := c.Load(), c.AwaitIssued(nil)
	e.ClusterIssuer(kit.NewCA("root", kit.WithKey(ending.Key)))
	awaitCurrent(c, c.AwaitIssued(old))
	e.Equal("the old chain had expired", time.Now().After(ending.NotAfter), false)
	e.Equal("the revision", c.AwaitCondition("TLSReady=True/CertificateValid").TLS.Revision, 3)
	writes.ExpectClean()
}

// Valkey's next major version is to refuse a file that holds any expired certificate.
func TestRecoveryLoadsNoExpiredFile(t *testing.T) {
	for _, what := range []string{"leaf", "CA"} {
		t.Run(what, func(t *testing.T) {
			e := kit.NewSlow(t)
			first := toSecret(e, "old")()
			// The slow log is the only record of CONFIG SET.
			c := e.Cluster("c", `{shards: 1, tls: {enabled: true, existingSecret: tls}, config: {slowlog-log-slower-than: 0, slowlog-max-len: 100000}}`)
			c.AwaitServing(first)
			var mu sync.Mutex
			files := kit.Data{}
			e.WatchSecret(c.Object("serving"), func(data kit.Data) { mu.Lock(); defer mu.Unlock(); maps.Copy(files, data) })

			ca, soon := first.Root(), kit.Valid(-time.Minute, lastMinute/3)
			expiring := ca.Leaf(e.Names("c"), soon)
			if what == "CA" {
				expiring = kit.NewCA("old", kit.WithKey(ca.Key), soon).Leaf(e.Names("c"))
			}
			e.Secret("tls", expiring.Data())
			c.AwaitServing(expiring)
			e.Eventually("new clients fail", func() error { return kit.Same("failed", kit.Write(c.Target()) != nil, true) })

			e.Step("the %s has expired, and a new CA comes", what)
			node := c.Primary(0)
			e.Must(node.Do("SLOWLOG", "RESET").Err())
			awaitCurrent(c, toSecret(e, "new")())
			client := node.Client()
			defer client.Close()
			commands, err := client.SlowLogGet(e.Context(), -1).Result()
			e.Must(err)
			mu.Lock()
			defer mu.Unlock()
			loaded := map[string]bool{}
			for _, command := range commands {
				for _, word := range command.Args {
					for _, certificate := range kit.ParseCerts(files[path.Base(word)]) {
						loaded[word] = loaded[word] || command.Time.After(certificate.NotAfter.Add(-time.Second))
					}
				}
			}
			e.Equal("a certificate and a bundle were loaded", len(loaded) >= 2, true)
			for file, expired := range loaded {
				e.Equal("an expired certificate in "+file, expired, false)
			}
		})
	}
}

// Each certificate of such an issuer is its own root, so no reissue can bring two under one.
func TestASelfSignedIssuerIsNotAskedWithoutEnd(t *testing.T) {
	e := kit.NewSlow(t)
	e.Apply(`{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}`)
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, issuerRef: {name: self}}, users: [{name: app, certificate: {secretName: app}}]}`)
	c.AwaitCondition("Ready=True")

	e.Consistently(15*time.Second, "reissues are bounded", func() (err error) {
		for _, certificate := range e.List("Certificate") {
			if revision, _ := strconv.Atoi(certificate.Field("status.revision")); revision > 2 {
				err = errors.Join(err, fmt.Errorf("%s is at revision %d", certificate.GetName(), revision))
			}
		}
		return err
	})
	c.AwaitCondition("Degraded=True/ClientCertificatePending", "SelfSigned")
}

func TestAReplicaThatWasGivenASlotIsRepaired(t *testing.T) {
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c := e.Cluster("c", `{shards: 1, replicas: 1}`)
	c.AwaitSettled()
	keys, primary, stray := c.Fill(200, 0), c.Primary(0), c.Replica(0)
	slot := 0
	for primary.Do("CLUSTER", "COUNTKEYSINSLOT", slot).Val() != int64(0) {
		slot++
	}

	e.Step("with no operator, the replica is detached and takes an empty slot")
	operator.Stop()
	e.Must(stray.Do("CLUSTER", "REPLICATE", "NO", "ONE").Err())
	// The epoch goes first: until it is the newest, any gossip from the primary takes the slot back.
	e.Must(stray.Do("CLUSTER", "BUMPEPOCH").Err())
	e.Must(stray.Do("CLUSTER", "SETSLOT", slot, "NODE", stray.ID).Err())
	e.Eventually("the primary has given it up", func() error { return kit.Same("its slots", primary.SlotCount(), 16383) })

	operator.Start()
	c.AwaitHealed()
	c.AwaitCondition("Degraded=False")
	keys.ExpectIntact()

	e.Step("either node can feed the other")
	c.Relink()
	c.Failover(0)
	c.Relink()
	keys.ExpectIntact()
}

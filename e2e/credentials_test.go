package e2e

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

// changeOperatorPassword waits until the new password has replaced the old one on every node.
func changeOperatorPassword(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	old, err := e.ReadSecret(c.Object("operator"))
	e.Must(err)
	e.NeverShow(string(old["password"]))
	awaitLogin(e, c, kit.OperatorUser, changePassword(e, c.Object("operator"), "password"))
	e.Must(c.Answers(c.WithPassword(kit.OperatorUser, string(old["password"])), "WRONGPASS", "PING"))
	c.AwaitSettled()
}

func TestOperatorIsNeverLockedOut(t *testing.T) {
	for mode, tls := range map[string]string{
		"plaintext": `{enabled: false}`,
		"mTLS":      `{enabled: true, issuerRef: {name: ca}, requireClientCertificate: true}`,
	} {
		t.Run(mode, func(t *testing.T) {
			e := kit.NewSlow(t)
			operator, ca := e.OwnOperator(), kit.NewCA("root")
			e.Issuer("ca", ca)
			c := e.Cluster("c", `{shards: 1, replicas: 1, tls: `+tls+`, users: [`+adminUser+`], exporter: {enabled: true}}`)
			c.User, c.Password, c.ClientCert = "admin", newPasswords(e, "c-users", "admin")["admin"], ca.Client("kit").Pair()
			c.AwaitSettled()
			own, serving := c.Object("operator"), c.Object("serving")
			record, writes := c.Record(), c.Load()

			// The operator is in if a new setting reaches every node.
			limit := 1000
			expectInControl := func() {
				e.Helper()
				limit++
				c.Patch(fmt.Sprintf(`{config: {maxclients: %d}}`, limit))
				c.Await("is well", func(s kit.Status) bool { return s.Settled() && s.State == "Ready" && s.Updated == "2/2" })
				e.Must(c.Answers(c.Target(), strconv.Itoa(limit), "CONFIG", "GET", "maxclients"))
				e.MustGet("Secret", own)
				e.MustGet("Secret", serving)
				awaitScraped(e, c)
			}

			e.Step("its password is changed")
			changeOperatorPassword(e, c)
			expectInControl()
			c.Relink()

			e.Step("its certificate is damaged")
			e.Patch("Secret", own, `{stringData: {tls.crt: nonsense}}`)
			expectInControl()

			e.Step("both its Secrets are deleted")
			e.Delete("Secret", own)
			e.Delete("Secret", serving)
			expectInControl()

			for _, secret := range []string{own, serving} {
				e.Step("%s is deleted while no operator runs", secret)
				operator.Stop()
				e.Delete("Secret", secret)
				operator.Start()
				expectInControl()
			}
			c.Relink()
			e.Must(errors.Join(record.NoRestart(), record.AlwaysReady(), c.Answers(c.WithPassword("", ""), "NOAUTH", "PING")))

			e.Step("a pod starts from the Secret that was made anew")
			c.ReplacePod(c.Replica(0).Name)
			expectInControl()
			writes.ExpectClean()
		})
	}
}

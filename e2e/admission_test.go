package e2e

import (
	"fmt"
	"strings"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

// A tls block with every line filled in, as the values of a Helm chart would render it.
const fullTLSBlock = `{enabled: %t, existingSecret: "", cert: server.crt, key: server.key, ca: ca.crt,
	requireClientCertificate: false, issuerRef: {name: %s, kind: ClusterIssuer}}`

func TestAdmission(t *testing.T) {
	e := kit.New(t)
	withTLS := func(block string) string { return "{shards: 1, tls: " + block + "}" }

	for _, enabled := range []bool{true, false} {
		e.Must(e.Admit("c", withTLS(fmt.Sprintf(fullTLSBlock, enabled, "my-issuer"))))
	}
	e.Must(e.Admit(strings.Repeat("a", 40), `{shards: 1}`))

	for _, refused := range []struct{ name, spec, message string }{
		{"both", withTLS(`{enabled: true, existingSecret: s, issuerRef: {name: i}}`), "exactly one of existingSecret and issuerRef"},
		{"neither", withTLS(`{enabled: true}`), "exactly one of existingSecret and issuerRef"},
		{"empty", withTLS(`{enabled: true, existingSecret: ""}`), "exactly one of existingSecret and issuerRef"},
		{"secret-not-enabled", withTLS(`{existingSecret: s}`), "enabled: true"},
		{"issuer-not-enabled", withTLS(`{issuerRef: {name: i}}`), "enabled: true"},
		{"one-port", withTLS(`{enabled: true, existingSecret: s, allowPlaintext: true}`), "set port"},
		{"bypass", withTLS(`{enabled: true, existingSecret: s, allowPlaintext: true, port: 6380, requireClientCertificate: true}`), "requireClientCertificate"},
		{strings.Repeat("a", 41), `{shards: 1}`, "at most 40 characters"},
	} {
		e.Contains("the verdict on "+refused.name, fmt.Sprint(e.Admit(refused.name, refused.spec)), "is invalid", refused.message)
	}
}

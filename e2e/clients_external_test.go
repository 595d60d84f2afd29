package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

const renewedByRestart = `tls: {enabled: true, issuerRef: {name: ca}, rotation: {strategy: RollingRestart}}`

// behindEither plays a story behind load balancers, and behind the Gateway.
func behindEither(t *testing.T, story func(e *kit.Case, folder, mode string)) {
	t.Parallel()
	for _, mode := range []string{loadBalancer, tlsRoute} {
		t.Run(mode, func(t *testing.T) {
			e, folder := startClientsCase(t)
			story(e, folder, mode)
		})
	}
}

// launcher makes a program out of the start of a command. The kit names a program's keys after its file.
func launcher(e *kit.Case, name string, command ...string) (path string) {
	e.Helper()
	path = filepath.Join(e.TempDir(), name)
	script := "#!/bin/sh\nexec"
	for _, word := range command {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// A file that this process has written could still be open in a child that another case forks, and so be too busy to run.
	install := exec.Command("install", "/dev/stdin", path)
	install.Stdin = strings.NewReader(script + ` "$@"` + "\n")
	e.Must(install.Run())
	return path
}

// outside is a program of that folder, which runs on the outside host.
func outside(e *kit.Case, folder, program, mode string) (path string) {
	e.Helper()
	return launcher(e, program+"-"+mode, kit.Lab, "outside", "run", filepath.Join(folder, program))
}

// mountBinding mounts a copy of the binding with these entries replaced.
func mountBinding(e *kit.Case, c *kit.Cluster, entries map[string]string) (folder string) {
	e.Helper()
	binding, err := e.ReadSecret(c.Object("binding"))
	e.Must(err)
	for name, value := range entries {
		binding[name] = []byte(value)
	}
	e.Secret("copy", binding)
	return e.Mount("copy")
}

// expectUndisturbedByRestarts renews the certificate of a resource that is renewedByRestart, while the applications write.
func expectUndisturbedByRestarts(e *kit.Case, c *kit.Cluster, applications []application) {
	awaitWrites(e, applications)

	e.Step("a renewal, by rolling restart")
	record := c.Record()
	c.AwaitServing(c.Renew())
	e.Must(record.OrderedRoll())
	awaitWrites(e, applications)

	var err error
	for _, app := range applications {
		err = errors.Join(err, app.Stop())
	}
	e.Must(err)
}

func TestClientLibrariesReachAClusterFromOutside(t *testing.T) {
	behindEither(t, func(e *kit.Case, folder, mode string) {
		c := startWithLogin(e, kit.ValkeyCluster, `shards: 2, replicas: 1, `+renewedByRestart+`, `+exposed(mode, e.Domain()))
		seed := c.AwaitExposed(e.Domain()).Endpoint(e.Domain()).Address()
		files := mountBinding(e, c, map[string]string{"username": c.User, "password": c.Password})
		var applications []application
		for _, library := range libraries {
			code := "cluster"
			if library == "valkey-cli" && mode == tlsRoute {
				code = "gateway"
			}
			applications = append(applications, c.StartProgram(outside(e, folder, library, code), code, seed, files))
		}
		expectUndisturbedByRestarts(e, c, applications)
	})
}

func TestClientLibrariesReachAValkeyAndItsSentinelsFromOutside(t *testing.T) {
	behindEither(t, func(e *kit.Case, folder, mode string) {
		e.Issuer("ca", kit.NewCA("root"))
		c := e.Make(kit.Valkey, "c", `{`+withSentinels+`, `+renewedByRestart+`, `+exposed(mode, e.Domain())+`}`)
		status := c.AwaitExposed(e.Domain())
		primary, sentinels := status.Endpoint(e.Domain()), status.Endpoint("sentinel."+e.Domain())
		files := mountBinding(e, c, map[string]string{"host": primary.Host, "port": strconv.Itoa(primary.Port), "sentinel-nodes": sentinels.Address()})
		var applications []application
		for _, library := range plainLibraries {
			applications = append(applications, c.StartProgram(outside(e, folder, library, "plain"), "plain", files))
		}
		for _, queue := range queues {
			applications = append(applications, c.StartQueue(outside(e, folder, queue, "plain"), files))
		}
		for _, library := range sentinelLibraries {
			// Its code knows a Sentinel by the port, as the docs say.
			if library != "valkey-go" || mode == loadBalancer {
				applications = append(applications, c.StartProgram(outside(e, folder, library, "sentinel"), "sentinel", files))
			}
		}
		expectUndisturbedByRestarts(e, c, applications)
	})
}

func TestClientLibrariesReachAValkeyByPortForward(t *testing.T) {
	e, folder := startClientsCase(t)
	c := issued(e, kit.Valkey, `replicas: 1`)
	files, hosts := filepath.Join(e.TempDir(), "valkey"), filepath.Join(e.TempDir(), "hosts")

	recipe := exec.CommandContext(e.Context(), "sh", "clients/cli/port-forward.sh", e.Namespace, c.Name, files)
	recipe.Stderr = e.Output()
	output, err := recipe.StdoutPipe()
	e.Must(errors.Join(err, recipe.Start()))
	e.Cleanup(func() { recipe.Wait() })
	lines := bufio.NewScanner(output)
	after := func(prefix string) string {
		e.Helper()
		lines.Scan()
		rest, found := strings.CutPrefix(lines.Text(), prefix)
		e.Must(kit.Same(fmt.Sprintf("%q starts with %q", lines.Text(), prefix), found, true))
		return rest
	}
	e.Must(os.WriteFile(hosts, []byte("127.0.0.1 localhost\n"+after("Add to /etc/hosts: ")+"\n"), 0o600))
	after("Forwarding from 127.0.0.1:")

	// Each has an /etc/hosts of its own. The Service does not have the forwarded port, so there is no other way in.
	start := func(library string) *kit.Program {
		const withHosts = `mount --bind "$0" /etc/hosts && exec "$@"`
		return c.StartProgram(launcher(e, library, "unshare", "--mount", "sh", "-c", withHosts, hosts, filepath.Join(folder, library)), "plain", files)
	}

	e.Step("under the Service's name")
	for _, library := range plainLibraries {
		program := start(library)
		program.AwaitWrites()
		e.Must(program.Stop())
	}

	e.Step("as localhost, which only valkey-cli accepts")
	e.Must(os.WriteFile(filepath.Join(files, "host"), []byte("localhost"), 0o600))
	for _, library := range plainLibraries {
		if library != "valkey-cli" {
			start(library).ExpectRefusal()
		}
	}
	// It comes last, to show that the forward was still there for the others.
	start("valkey-cli").AwaitWrites()
}

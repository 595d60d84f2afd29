//go:build !linux

package kit

import "os/exec"

// Servers are started only on the lab, which needs Linux.
func endWithThisProcess(*exec.Cmd) {}

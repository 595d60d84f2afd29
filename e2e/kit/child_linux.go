package kit

import (
	"os/exec"
	"syscall"
)

// endWithThisProcess keeps a server from outliving a run that is killed or times out.
func endWithThisProcess(child *exec.Cmd) {
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

package testbed

import "syscall"

// childAttributes ties a binary's life to this process's, so that a test that
// panics or times out leaves nothing running.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

package servers

import "syscall"

// dieWithParent keeps a test that times out or is killed from leaving its servers behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

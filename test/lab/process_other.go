//go:build !linux

package lab

import "syscall"

// Only Linux can tie a process to its parent's life.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

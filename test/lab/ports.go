package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its server restarts.
const firstPort, portCount = 20000, 5000

// reservations keeps the locks reachable: a collected file would release its lock.
var reservations struct {
	sync.Mutex
	locks []*flock.Flock
}

// FreePort reserves a loopback port against every other lab, until this process ends.
// It panics when the machine has none to give.
func FreePort() int {
	reservations.Lock()
	defer reservations.Unlock()
	for _, offset := range rand.Perm(portCount) {
		port := firstPort + offset
		lock, err := namedLock("port-" + strconv.Itoa(port))
		if err != nil {
			panic(err)
		}
		if locked, _ := lock.TryLock(); !locked {
			continue
		}
		reservations.locks = append(reservations.locks, lock)
		if isFree(port) {
			return port
		}
	}
	panic(fmt.Sprintf("lab: no free port among %d from %d", portCount, firstPort))
}

func isFree(port int) bool {
	// A child forked meanwhile would hold the port until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", Loopback(port))
	return err == nil && listener.Close() == nil
}

// FreeAddr is FreePort as 127.0.0.1:port.
func FreeAddr() string { return Loopback(FreePort()) }

// Loopback returns 127.0.0.1:port.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

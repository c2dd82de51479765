package poll

import (
	"cmp"
	"net"
	"net/url"
	"strings"
)

// SameHost reports whether a host, as a workload in the namespace writes it, is
// plainly the listed one. It looks nothing up.
func SameHost(host, namespace, listed string) bool {
	listed = canonicalHost(listed)
	return canonicalHost(host) == listed || !strings.Contains(host, ".") && canonicalHost(host+"."+namespace) == listed
}

// SameServer is SameHost for the hosts and ports of two URLs.
func SameServer(address *url.URL, namespace string, listed *url.URL) bool {
	return SameHost(address.Hostname(), namespace, listed.Hostname()) && port(address) == port(listed)
}

// IsLoopback reports whether the host is this machine.
func IsLoopback(host string) bool { return canonicalHost(host) == "localhost" }

func canonicalHost(host string) string {
	if net.ParseIP(host).IsLoopback() {
		return "localhost"
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return strings.TrimSuffix(strings.TrimSuffix(host, ".svc.cluster.local"), ".svc")
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func port(address *url.URL) string { return cmp.Or(address.Port(), defaultPorts[address.Scheme]) }

//go:build e2e

package faults

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"keda-backlog-exporter/test/lab"
)

const firstSecret, renewedSecret = "first-dummy-secret", "renewed-dummy-secret"

// A secret is a credential in a file.
type secret struct {
	t    *testing.T
	file string
}

func newSecret(t *testing.T, text string) secret {
	t.Helper()
	return secret{t, writeFile(t, t.TempDir(), "secret", text)}
}

// set replaces the file at once, as the kubelet does.
func (s secret) set(text string) {
	lab.Must(s.t, os.Rename(newSecret(s.t, text).file, s.file))
}

// expiry has the server accept only a new secret, so that the exporter recovers only by reading the file again.
func (s secret) expiry(accept func(string)) breakage {
	return breakage{func() { accept(renewedSecret) }, func() { s.set(renewedSecret) }}
}

// A token is a secret that a stand-in checks.
type token struct {
	secret
	accepted atomic.Value
}

func newToken(t *testing.T) (*token, breakage) {
	t.Helper()
	k := &token{secret: newSecret(t, firstSecret)}
	k.accepted.Store(firstSecret)
	return k, k.expiry(func(text string) { k.accepted.Store(text) })
}

func (k *token) accepts(text string) bool { return k.accepted.Load() == text }

// guard lets a request pass if the token is its bearer token.
func (k *token) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !k.accepts(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

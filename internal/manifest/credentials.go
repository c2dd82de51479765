package manifest

import (
	"regexp"
	"strings"
)

var (
	credentialKey = regexp.MustCompile(`(?i)(password|passwd|secret|secretAccessKey|token|apiKey|appKey|accountKey|queryKey|privateKey|credentials|^tlsClientKey)$`)
	// These end like a credential's key but hold a name or a switch.
	harmlessKey = regexp.MustCompile(`^(use|enable|is)[A-Z]|FromEnv$`)
	// The user and password of a URL, or of a DSN that has no scheme.
	userInfo = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.:-]*://)[^/@:\s]*:[^\s]+@|^[^/@:\s]+:[^/@\s][^@\s]*@`)
	// A pair in a connection string, query string or header list.
	credentialPair = regexp.MustCompile(`(?i)(^|[;&?,\s])(password|pwd|AccountKey|SharedAccessKey|SharedAccessSignature|sig|token|access_token|api_?key|authorization)=[^;&,\s]+`)
	queryKey       = regexp.MustCompile(`(?i)query$`)
)

// WithoutCredentials returns a metadata or environment value with any
// credential taken out. A URL keeps its scheme, host and path.
func WithoutCredentials(key, value string) string {
	switch {
	case harmlessKey.MatchString(key), queryKey.MatchString(key):
		return value
	case credentialKey.MatchString(key):
		return ""
	}
	if strings.Contains(value, "@") {
		value = userInfo.ReplaceAllString(value, "$1")
	}
	if strings.Contains(value, "=") {
		value = credentialPair.ReplaceAllString(value, "$1")
	}
	return value
}

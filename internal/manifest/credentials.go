package manifest

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Keys are matched by how they end, in lower case and without punctuation, so
// that sentinelPassword and DB_PASSWORD are alike.
var (
	credentialKeys = []string{
		"password", "passwd", "passphrase", "pwd", "secret", "token", "credentials", "keytab", "authorization", "customauthvalue",
		"accesskey", "accountkey", "apikey", "appkey", "clientkey", "privatekey", "querykey", "secretkey", "sharedaccesssignature",
	}
	// In these, "token=x" or "a:b@c" is the user's own subject matter.
	freeTextKeys = []string{
		"query", "nrql", "filter", "expression", "selector", "labels", "demands", "pattern", "prefix", "topic", "name", "names",
	}
)

var (
	// The user and password after a URL's scheme. A careless password holds / or @, so it runs to the last @.
	urlUser = regexp.MustCompile(`^()[^/:\s]*(?::(\S*))?@`)
	// What urlUser takes for a password in https://host:8443/a@b.
	portAndPath = regexp.MustCompile(`^\d{1,5}[/?#,]`)
	// The same in a DSN that has no scheme, such as user:password@tcp(host)/db.
	dsnUser = regexp.MustCompile(`^()[^/@:\s=]+:([^/\s]\S*)@`)
	// A pair in a connection string, query string or header list. Each ends its
	// values differently, so everything up to a semicolon goes.
	credentialPair = regexp.MustCompile(`(?i)(^|[;&?,\s])(?:[\w.-]*(?:password|passwd|secret|token|(?:account|access|api|subscription)[_-]?key|SharedAccessSignature|authorization)|pwd|sig)` +
		`\s*=[ ]*((?:'(?:\\.|[^'\\])*'|"[^"]*"|\{[^}]*\})?[^;]*)`)

	// What envsubst, Flux, Helm, SOPS and secret injectors fill in, or a person is meant to.
	placeholder = regexp.MustCompile(`\$\{.+\}|\$\(.+\)|\{\{.+\}\}|^\s*(?:\$[A-Z_][A-Z0-9_]*\s*$|<[^<>]+>|\{[\w -]+\}|#\{.+\}|__\w+__$|ENC\[|ref\+\w+://|vault:)`)
	// The name of a variable or a key file, which some scalers take in place of the value; or a masked value.
	standIn = regexp.MustCompile(`^[A-Z]+(?:_[A-Z]+)+$|^/[\w./-]+\.(?:pem|key|json)$|(?i:x{8})|\*{4}`)
)

// WithoutCredentials returns a metadata or environment value with any
// credential taken out. A URL keeps its scheme, host and path.
func WithoutCredentials(key, value string) string {
	clean, _ := scrub(key, value)
	return clean
}

// IsPlaceholder reports whether a value is yet to be filled in, as ${NAME} is.
func IsPlaceholder(value string) bool { return placeholder.MatchString(value) }

// scrub takes out whatever may be a credential, and reports whether any of that
// surely was one and not a stand-in for it.
func scrub(key, value string) (clean string, found bool) {
	key = letters(key)
	endsIn := func(suffix string) bool { return strings.HasSuffix(key, suffix) }
	switch {
	case value == "true", value == "false":
		return value, false
	case slices.ContainsFunc(credentialKeys, endsIn):
		return "", isSecret(value)
	case strings.Contains(value, "PRIVATE KEY-----"):
		return "", true
	}

	// Each pattern has two groups: what stays, and the secret.
	remove := func(pattern *regexp.Regexp, text string) string {
		return pattern.ReplaceAllStringFunc(text, func(match string) string {
			groups := pattern.FindStringSubmatch(match)
			if pattern == urlUser && portAndPath.MatchString(groups[2]) {
				return match
			}
			found = found || isSecret(groups[2])
			return groups[1]
		})
	}
	freeText := slices.ContainsFunc(freeTextKeys, endsIn)
	if !freeText && strings.Contains(value, "=") {
		value = remove(credentialPair, value)
	}
	switch {
	case !strings.Contains(value, "@"):
	case strings.Contains(value, "://"):
		parts := strings.Split(value, "://")
		for i := 1; i < len(parts); i++ {
			parts[i] = remove(urlUser, parts[i])
		}
		value = strings.Join(parts, "://")
	case !freeText:
		value = remove(dsnUser, value)
	}
	return value, found
}

func isSecret(value string) bool {
	value = strings.TrimPrefix(strings.Trim(value, ` '"`), "Bearer ")
	return value != "" && !IsPlaceholder(value) && !standIn.MatchString(value)
}

func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}

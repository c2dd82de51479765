package manifest

import (
	"slices"
	"strings"
	"testing"
)

const secret = "hunter2"

func TestCredentialsAreRemovedAndReported(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"password", secret, ""},
		{"sentinelPassword", secret, ""},
		{"activeDirectoryClientPassword", secret, ""},
		{"awsSecretAccessKey", secret, ""},
		{"clientKey", secret, ""},
		{"accessKey", secret, ""},
		{"queryKey", secret, ""},
		{"authToken", secret, ""},
		{"AWS_SECRET_ACCESS_KEY", secret, ""},
		{"API_KEY", secret, ""},
		{"key", "-----BEGIN RSA PRIVATE KEY-----\n" + secret, ""},
		{"host", "amqp://guest:" + secret + "@rabbit:5672/shop", "amqp://rabbit:5672/shop"},
		{"host", " amqp://guest:a/b@" + secret + "@rabbit/shop", " amqp://rabbit/shop"},
		{"host", "amqp://me@example.com:" + secret + "@rabbit/", "amqp://rabbit/"},
		{"address", "redis://:" + secret + "@redis:6379", "redis://redis:6379"},
		{"serverName", "https://me:" + secret + "@host", "https://host"},
		{"addresses", "http://a:9200,http://me:" + secret + "@b:9200", "http://a:9200,http://b:9200"},
		{"connectionString", "root:" + secret + "@tcp(db:3306)/shop", "tcp(db:3306)/shop"},
		{"connectionString", "Server=db;Password=a, " + secret + ";Database=shop", "Server=db;;Database=shop"},
		{"connectionString", "Server=db;PWD={a;" + secret + "};Database=shop", "Server=db;;Database=shop"},
		{"connection", "host=db password = 'a " + secret + "' user=me", "host=db "},
		{"AzureWebJobsStorage", "AccountName=shop;AccountKey=" + secret + "==;EndpointSuffix=core.windows.net", "AccountName=shop;;EndpointSuffix=core.windows.net"},
		{"connection", "Endpoint=sb://bus/;SharedAccessKeyName=Root;SharedAccessKey=" + secret, "Endpoint=sb://bus/;SharedAccessKeyName=Root;"},
		{"url", "https://api/depth?client_secret=" + secret, "https://api/depth?"},
		{"url", "https://blob/c?sv=1&sig=" + secret, "https://blob/c?sv=1&"},
		{"customHeaders", "X-Org=shop,Authorization=Bearer " + secret, "X-Org=shop,"},
		{"customHeaders", "X-Api-Key=" + secret, ""},
	} {
		trigger := NewTrigger("any", Field{map[string]any{c.key: c.value}})
		if got := trigger.Metadata[c.key]; got != c.want || got != WithoutCredentials(c.key, c.value) {
			t.Errorf("%s: %q became %q, want %q", c.key, c.value, got, c.want)
		}
		if !slices.Equal(trigger.InlineCredentials, []string{c.key}) {
			t.Errorf("%s: %q was not reported", c.key, c.value)
		}
	}
}

func TestOrdinaryValuesAreKept(t *testing.T) {
	for _, c := range [][2]string{
		{"passwordFromEnv", "DB_PASSWORD"},
		{"credentialsFromEnvFile", "GOOGLE_APPLICATION_CREDENTIALS"},
		{"key", "replicas"},
		{"watchKey", "jobs"},
		{"keyParamName", "api_key"},
		{"awsAccessKeyID", "AKIAEXAMPLE"},
		{"saslTokenProvider", "aws_msk_iam"},
		{"useToken", "true"},
		{"queueName", "tenant:a@b"},
		{"query", `sum(requests{path="/login", token="x"}) @ end()`},
		{"nrql", "SELECT count(*) FROM Login WHERE token = 'a'"},
		{"podSelector", "app=shop,secret=yes"},
		{"url", "https://api:8443/users/me@example.com"},
		{"url", "https://api/users/me@example.com"},
		{"customHeaders", "X-Scope-OrgID=shop"},
		{"queueURL", "https://sqs.eu-west-1.amazonaws.com/123456789012/secret"},
	} {
		trigger := NewTrigger("any", Field{map[string]any{c[0]: c[1]}})
		if trigger.Metadata[c[0]] != c[1] || trigger.InlineCredentials != nil {
			t.Errorf("%s: %q became %+v", c[0], c[1], trigger)
		}
	}
}

func TestStandInsAreRemovedButNotReported(t *testing.T) {
	for _, c := range [][3]string{
		{"password", "", ""},
		{"password", "${DB_PASSWORD}", ""},
		{"password", "<password>", ""},
		{"password", "<path:secret/data/db#password>", ""},
		{"password", "ENC[AES256_GCM,data:abc]", ""},
		{"password", "ARTEMIS_PASSWORD", ""},
		{"tlsClientKey", "/certs/tls.key", ""},
		{"host", "amqp://guest:$(PASSWORD)@rabbit/", "amqp://rabbit/"},
		{"url", "https://user-or-token@api/", "https://api/"},
		{"customHeaders", "Authorization=Bearer ${TOKEN}", ""},
	} {
		trigger := NewTrigger("any", Field{map[string]any{c[0]: c[1]}})
		if trigger.Metadata[c[0]] != c[2] || trigger.InlineCredentials != nil {
			t.Errorf("%s: %q became %+v", c[0], c[1], trigger)
		}
	}
}

func TestAKeyFileTooLongToKeepIsStillReported(t *testing.T) {
	trigger := NewTrigger("gcp-pubsub", Field{map[string]any{"credentials": strings.Repeat(secret, MaxValueBytes)}})
	if len(trigger.Metadata) != 0 || !slices.Equal(trigger.InlineCredentials, []string{"credentials"}) {
		t.Errorf("got %+v", trigger)
	}
}

func FuzzAPasswordNeverSurvives(f *testing.F) {
	f.Add("guest", "p@ss/w:rd")
	f.Add("", "a=b&c")
	f.Fuzz(func(t *testing.T, user, password string) {
		// Such a URL does not parse, or reads as a host and port.
		if strings.ContainsAny(user, "/:") || len(strings.Fields("a"+user+password+"a")) > 1 || strings.Contains(user, secret) || portAndPath.MatchString(password) {
			return
		}
		if clean := WithoutCredentials("host", "amqp://"+user+":"+password+secret+"@rabbit/shop"); strings.Contains(clean, secret) {
			t.Errorf("left %q", clean)
		}
	})
}

package main

import "testing"

func TestTheShellGetsTheLabsIdentityAndNothingElse(t *testing.T) {
	got := envScript([]string{"TOKEN=hunter2", "KUBECONFIG=/my lab/config", "AWS_ENDPOINT_URL=http://127.0.0.1:1"}, "/it's/kubectl")
	want := `unset AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_SQS
export KUBECONFIG='/my lab/config'
export AWS_ENDPOINT_URL=http://127.0.0.1:1
export PATH='/it'\''s':"$PATH"
`
	if string(got) != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

package kube

import (
	"fmt"
	"net/http"
	"testing"

	"keda-backlog-exporter/internal/source/poll/polltest"
)

func (w watched) awaitAuthKeys(want string) {
	w.t.Helper()
	polltest.Await(w.t, "the authentication's keys", want, func() (found string) {
		for _, input := range w.Inputs() {
			if input.References != nil {
				found = fmt.Sprint(input.References.AuthKeys[0])
			}
		}
		return found
	})
}

func TestTheAddressKeysOfAnAuthenticationAreFollowed(t *testing.T) {
	s := newAPIServer(t)
	s.put(scaledJob, "job", template)
	w := s.run(patient, Scope{})
	w.awaitAuthKeys("[]")
	w.awaitWatches("triggerauthentications")
	for _, step := range [][2]string{
		{`secretTargetRef: [{parameter: password}, {parameter: vhostName}]`, "[vhostName]"},
		{`hashiCorpVault: {secrets: [{parameter: host}]}, env: [{parameter: connection}]`, "[connection host]"},
		{`podIdentity: {provider: aws}, configMapTargetRef: [{parameter: username, key: host}]`, "[]"},
		{`filePath: login.json`, "[connection host vhostName]"},
	} {
		s.put(`{apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication, metadata: {name: login}, spec: {%s}}`, step[0])
		w.awaitAuthKeys(step[1])
	}
}

func TestAnUnreadableAuthenticationMayGiveAnyKey(t *testing.T) {
	s := newAPIServer(t)
	s.put(scaledJob, "job", template)
	s.answer("triggerauthentications", status(http.StatusForbidden))
	s.run(patient, Scope{}).awaitAuthKeys("[connection host vhostName]")
}

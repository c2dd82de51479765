package rabbitmq

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

func parse(text string) *queue {
	var reply manifest.Field
	_ = json.Unmarshal([]byte(text), &reply.Value)
	return parseQueue(&broker{name: "b"}, reply, time.Unix(1000, 0))
}

const counts = `"messages_ready":2,"messages_unacknowledged":1`

func TestCountsThatAreAbsentOrMeanSomethingElseAreUnknown(t *testing.T) {
	for _, text := range []string{`{}`, `{"messages_ready":2}`, `{` + counts + `,"type":"stream"}`, `{` + counts + `,"state":"down"}`} {
		if r := parse(text).reading; r.Status != workload.StatusNoData || r.Depth.Known {
			t.Errorf("%s: got %+v", text, r)
		}
	}
}

func TestAPolicyThatIsNotShownIsNotTakenForNone(t *testing.T) {
	for fields, want := range map[string]bool{
		``: false, counts: true, counts + `,"policy":null,"effective_policy_definition":[]`: true,
		counts + `,"policy":"p"`: false, counts + `,"policy":"p","effective_policy_definition":{"max-length":1}`: true,
	} {
		if parse(`{`+fields+`}`).settled != want {
			t.Errorf("%s: want settled to be %v", fields, want)
		}
	}
}

func TestAgeNeedsATimestampInSeconds(t *testing.T) {
	for stamp, want := range map[string]workload.Opt[float64]{"940": workload.Some(60.0), "940000": {}, `""`: {}, "null": {}, "0": {}} {
		if got := parse(`{` + counts + `,"head_message_timestamp":` + stamp + `}`).reading.OldestAgeSeconds; got != want {
			t.Errorf("%s: got %v, want %v", stamp, got, want)
		}
	}
}

// Two patterns of three words that have a key in common have one of at most six.
func TestOverlapAgreesWithTryingEveryKey(t *testing.T) {
	keys := []string{""}
	for i := 0; len(keys[i]) < 12; i++ {
		keys = append(keys, keys[i]+".a", keys[i]+".b")
	}
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() (routingKey, *regexp.Regexp) {
		var words []string
		expression := ""
		for range random.IntN(4) {
			word := []string{"a", "b", "*", "#"}[random.IntN(4)]
			words, expression = append(words, word), expression+map[string]string{"a": `\.a`, "b": `\.b`, "*": `\.\w`, "#": `(\.\w)*`}[word]
		}
		return routingKey{strings.Join(words, "."), true}, regexp.MustCompile("^" + expression + "$")
	}
	for range 1000 {
		a, inA := draw()
		b, inB := draw()
		if want := slices.ContainsFunc(keys, func(key string) bool { return inA.MatchString(key) && inB.MatchString(key) }); a.overlaps(b) != want {
			t.Fatalf("%q and %q: want %v", a.text, b.text, want)
		}
	}
	if (routingKey{text: "#"}).overlaps(routingKey{text: "a"}) {
		t.Error("a wildcard counted in a plain key")
	}
}

func FuzzParseQueue(f *testing.F) {
	f.Add(`{` + counts + `,"arguments":{"x-message-ttl":5},"message_stats":{"ack_details":{"avg_rate":1}},"delivery_limit":"unlimited"}`)
	f.Add(`{"messages_ready":1e308,"messages_unacknowledged":1e308}`)
	f.Fuzz(func(t *testing.T, text string) {
		r := parse(text).reading
		if _, err := json.Marshal(r); err != nil || r.Depth.Value < 0 || r.Depth.Known && r.Status != workload.StatusOK {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

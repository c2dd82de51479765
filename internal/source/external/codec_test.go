package external

import (
	"slices"
	"testing"
)

var replies = map[string][]float64{
	"":                 nil,
	"\x0a\x00":         {0},
	"\x0a\x02\x10\x07": {7},
	"\x0a\x0b\x10\x07\x19\x00\x00\x00\x00\x00\x00\x04\x40": {2.5},
	"\x0a\x02\x10\x01\x10\x09\x0a\x02\x10\x02":             {1, 2},
}

func TestAFloatOverridesAnIntegerAndUnknownFieldsAreSkipped(t *testing.T) {
	for data, want := range replies {
		var reply metricsReply
		if err := (codec{}).Unmarshal([]byte(data), &reply); err != nil || !slices.Equal(reply.values, want) {
			t.Errorf("%q: got %v, %v", data, reply.values, err)
		}
	}
}

func FuzzReply(f *testing.F) {
	for data := range replies {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var whole, cut metricsReply
		if (codec{}).Unmarshal(data, &whole) == nil && len(data) > 0 && (codec{}).Unmarshal(data[:len(data)-1], &cut) == nil {
			t.Errorf("a reply that lost its last byte was read as %v", cut.values)
		}
	})
}

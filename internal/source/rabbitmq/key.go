package rabbitmq

import "strings"

// routingKey is one routing key or, as a topic pattern, a set of them.
type routingKey struct {
	text    string
	pattern bool
}

var anyKey = routingKey{"#", true}

func (k routingKey) words() []string {
	if k.text == "" {
		return nil
	}
	return strings.Split(k.text, ".")
}

// overlaps reports whether some key is in both sets.
func (k routingKey) overlaps(other routingKey) bool {
	a, b := k.words(), other.words()
	is := func(key routingKey, words []string, i int, wildcard string) bool {
		return key.pattern && i < len(words) && words[i] == wildcard
	}
	// meet[i][j] is whether a[i:] and b[j:] have a key in common.
	meet := make([][]bool, len(a)+2)
	for i := range meet {
		meet[i] = make([]bool, len(b)+2)
	}
	for i := len(a); i >= 0; i-- {
		for j := len(b); j >= 0; j-- {
			switch {
			case i == len(a) && j == len(b):
				meet[i][j] = true
			case is(k, a, i, "#"), is(other, b, j, "#"):
				meet[i][j] = meet[i+1][j] || meet[i][j+1]
			case i < len(a) && j < len(b):
				meet[i][j] = meet[i+1][j+1] && (a[i] == b[j] || is(k, a, i, "*") || is(other, b, j, "*"))
			}
		}
	}
	return meet[0][0]
}

package kube

import (
	"strings"
	"sync"
)

// maxShared bounds a pool, which starts afresh when it is full.
const maxShared = 20_000

// pool lets thousands of records share one copy of a value, such as their workload's name.
type pool[V any] struct {
	mu     sync.Mutex
	values map[string]V
}

func (p *pool[V]) share(key string, value V) V {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, found := p.values[key]; found {
		return known
	}
	if p.values == nil || len(p.values) >= maxShared {
		p.values = map[string]V{}
	}
	p.values[key] = value
	return value
}

var (
	texts pool[string]
	lists pool[[]string]
)

func sharedText(text string) string { return texts.share(text, text) }

func sharedList(list []string) []string { return lists.share(strings.Join(list, " "), list) }

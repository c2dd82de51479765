package workload

import (
	"encoding/json"
	"math"
)

// Opt is a value that may be unknown. The zero Opt is unknown, so a reading
// that nobody filled in can never pass for a zero. Unknown is null in JSON.
type Opt[T any] struct {
	Value T
	Known bool
}

// Some returns a known value.
func Some[T any](value T) Opt[T] { return Opt[T]{Value: value, Known: true} }

// Finite returns a number, which is unknown if it is NaN or infinite.
func Finite(value float64) Opt[float64] {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return Opt[float64]{}
	}
	return Some(value)
}

// Or returns the value, or fallback when it is unknown.
func (o Opt[T]) Or(fallback T) T {
	if o.Known {
		return o.Value
	}
	return fallback
}

// MarshalJSON implements json.Marshaler.
func (o Opt[T]) MarshalJSON() ([]byte, error) {
	if number, isNumber := any(o.Value).(float64); !o.Known || isNumber && !Finite(number).Known {
		return []byte("null"), nil
	}
	return json.Marshal(o.Value)
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *Opt[T]) UnmarshalJSON(data []byte) error {
	var value *T
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	*o = Opt[T]{}
	if value != nil {
		*o = Some(*value)
	}
	return nil
}

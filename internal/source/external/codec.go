package external

import (
	"cmp"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// metricsRequest and metricsReply are the two messages of KEDA's externalscaler.proto that are used.
type metricsRequest struct {
	metric   string
	metadata map[string]string
}

type metricsReply struct{ values []float64 }

type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(message any) ([]byte, error) {
	request := message.(*metricsRequest)
	field := func(number protowire.Number, value string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value))
	}
	// A call serves every workload that shares the queue, so it is made in the exporter's name.
	object := field(1, "keda-backlog-exporter")
	for key, value := range request.metadata {
		object += field(3, field(1, key)+field(2, value))
	}
	return []byte(field(1, object) + field(2, request.metric)), nil
}

func (codec) Unmarshal(data []byte, message any) error {
	reply := message.(*metricsReply)
	return eachField(data, func(number protowire.Number, kind protowire.Type, value []byte) error {
		if number != 1 {
			return nil
		}
		if kind != protowire.BytesType {
			return errWireType
		}
		metric, _ := protowire.ConsumeBytes(value)
		amount, err := parseMetricValue(metric)
		reply.values = append(reply.values, amount)
		return err
	})
}

var errWireType = errors.New("a field has the wrong type")

// parseMetricValue lets the float override the integer, as KEDA does.
func parseMetricValue(data []byte) (float64, error) {
	var whole, float float64
	err := eachField(data, func(number protowire.Number, kind protowire.Type, value []byte) error {
		switch {
		case number == 2 && kind == protowire.VarintType:
			bits, _ := protowire.ConsumeVarint(value)
			whole = float64(int64(bits)) //nolint:gosec // An int64 is sent as its bits.
		case number == 3 && kind == protowire.Fixed64Type:
			bits, _ := protowire.ConsumeFixed64(value)
			float = math.Float64frombits(bits)
		case number == 2, number == 3:
			return errWireType
		}
		return nil
	})
	return cmp.Or(float, whole), err
}

func eachField(data []byte, visit func(protowire.Number, protowire.Type, []byte) error) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		if err := visit(number, kind, data[tagSize:size]); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

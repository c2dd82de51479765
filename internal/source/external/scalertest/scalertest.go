// Package scalertest is a stand-in for KubeMQ's external scaler, which KEDA's
// operator can scale from. It shares no encoding with the exporter's client.
package scalertest

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

const metric = "kubemq-queue-waiting"

// schema has the fields of KEDA's externalscaler.proto that KubeMQ's scaler uses.
const schema = `name: "scaler.proto" package: "externalscaler" syntax: "proto3"
message_type { name: "Entry" field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_STRING } }
message_type { name: "Ref" field { name: "metadata" number: 3 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Query" field { name: "ref" number: 1 type_name: "Ref" } field { name: "metric" number: 2 type: TYPE_STRING } }
message_type { name: "Active" field { name: "result" number: 1 type: TYPE_BOOL } }
message_type { name: "Amount" field { name: "metric" number: 1 type: TYPE_STRING } field { name: "float" number: 3 type: TYPE_DOUBLE } }
message_type { name: "Amounts" field { name: "item" number: 1 label: LABEL_REPEATED type_name: "Amount" } }`

// Handler serves the scaler. Waiting is given the metadata of each call that reads a queue.
func Handler(waiting func(metadata map[string]string) (int, error)) http.Handler {
	var file descriptorpb.FileDescriptorProto
	parseErr := prototext.Unmarshal([]byte(schema), &file)
	descriptor, err := protodesc.NewFile(&file, nil)
	if err := errors.Join(parseErr, err); err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	serve := func(method string, input, output protoreflect.Name, answer func(request protoreflect.Message) (string, error)) {
		procedure := "/externalscaler.ExternalScaler/" + method
		mux.Handle(procedure, connect.NewUnaryHandler(procedure,
			func(_ context.Context, request *connect.Request[dynamicpb.Message]) (*connect.Response[dynamicpb.Message], error) {
				reply := dynamicpb.NewMessage(descriptor.Messages().ByName(output))
				text, err := answer(request.Msg)
				return connect.NewResponse(reply), cmp.Or(err, prototext.Unmarshal([]byte(text), reply))
			},
			connect.WithRequestInitializer(func(_ connect.Spec, message any) error {
				*message.(*dynamicpb.Message) = *dynamicpb.NewMessage(descriptor.Messages().ByName(input))
				return nil
			})))
	}
	amount := func(value string) string { return `item { metric: "` + metric + `" float: ` + value + ` }` }
	serve("IsActive", "Ref", "Active", func(ref protoreflect.Message) (string, error) {
		metadata := metadataOf(ref)
		count, err := waiting(metadata)
		activation, _ := strconv.Atoi(metadata["activationTargetWaiting"])
		return "result: " + strconv.FormatBool(count > activation), err
	})
	serve("GetMetricSpec", "Ref", "Amounts", func(ref protoreflect.Message) (string, error) {
		return amount(cmp.Or(metadataOf(ref)["targetWaiting"], "10")), nil
	})
	serve("GetMetrics", "Query", "Amounts", func(query protoreflect.Message) (string, error) {
		if field(query, "metric").String() != metric {
			return "", connect.NewError(connect.CodeInvalidArgument, errors.New("unknown metric"))
		}
		count, err := waiting(metadataOf(field(query, "ref").Message()))
		return amount(strconv.Itoa(count)), err
	})
	return mux
}

func field(message protoreflect.Message, name protoreflect.Name) protoreflect.Value {
	return message.Get(message.Descriptor().Fields().ByName(name))
}

func metadataOf(ref protoreflect.Message) map[string]string {
	metadata, entries := map[string]string{}, field(ref, "metadata").List()
	for i := range entries.Len() {
		entry := entries.Get(i).Message()
		metadata[field(entry, "key").String()] = field(entry, "value").String()
	}
	return metadata
}

// Start serves a handler on loopback, over HTTP/1 and gRPC's cleartext HTTP/2, and returns its host:port.
func Start(handler http.Handler) (server *httptest.Server, address string) {
	server = httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	return server, strings.TrimPrefix(server.URL, "http://")
}

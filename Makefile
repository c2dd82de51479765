BINARY := bin/keda-backlog-exporter
VERSION ?= dev
BENCH ?= .
export VERSION
export CGO_ENABLED := 0

# The race detector needs a C compiler, and a platform that Go supports it on.
RACE := $(shell command -v "$$(go env CC)" >/dev/null && CGO_ENABLED=1 go list -race runtime/race >/dev/null 2>&1 && echo 1)

.PHONY: build demo test lint generate check-generated e2e lab record bench image release clean

build:
	go build -ldflags '-s -w -X github.com/prometheus/common/version.Version=$(VERSION)' -o $(BINARY) ./cmd/exporter

demo: build
	$(BINARY) demo

test:
ifeq ($(RACE),1)
	CGO_ENABLED=1 go test -race ./...
else
	@echo "The race detector is not available here; testing without it."
	go test ./...
endif

# The linter's cache holds absolute paths, so one shared between checkouts reports another's files.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint:
	go vet -tags e2e ./...
	linter=$$(go run ./test/cmd/lab path golangci-lint) && "$$linter" run

generate:
	go run ./internal/generate/cmd
	go run ./deploy/render

# Run it on a clean work tree: whatever then differs from the last commit was out of date.
check-generated: generate
	go mod tidy -diff
	@test -z "$$(git status --porcelain)" || { git status --short; echo "Run make generate and commit the result."; exit 1; }

# These two suites time KEDA's polls, so each has the machine to itself.
E2E_ALONE := ./test/e2e/fleet ./test/e2e/faults
E2E_TEST := go test -tags e2e -count=1 -parallel 64 -timeout 20m

e2e: build
	go run ./test/cmd/lab install
	$(E2E_TEST) -p 1 $(E2E_ALONE)
	$(E2E_TEST) -p 2 $(filter-out $(E2E_ALONE),$(wildcard ./test/e2e/*))

# Not `go run`, which reports Ctrl-C as a failure.
lab: build
	go build -o bin/lab ./test/cmd/lab
	bin/lab up

record: build
	RECORD=internal/replay/recordings/fleet.jsonl.gz $(E2E_TEST) ./test/e2e/fleet
	go test -count=1 ./internal/replay -update
	$(E2E_TEST) ./test/e2e/rules -run Recorded -update

bench: build
	go test -tags e2e -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 90m ./test/bench

# What ships is built with a Go whose standard library has no known vulnerability; go downloads it.
RELEASE_GO ?= go1.27.3

image release:
	GOTOOLCHAIN=$(RELEASE_GO) GOFLAGS="$$GOFLAGS -trimpath" go run ./deploy/$@

clean:
	rm -rf bin dist

version: "2"
run:
  build-tags: [e2e]
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nilerr, nolintlint, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      mode: restricted
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [keda-backlog-exporter]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

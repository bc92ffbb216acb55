version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  disable:
    - govet # make lint runs go vet itself
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth-sched/berth]

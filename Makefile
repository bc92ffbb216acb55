# Needs only Go and make. `make help` lists the targets.

export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo development)
# Kubernetes' libraries report v0.0.0 unless the linker gives them their version.
KUBE_VERSION := $(shell awk '{ sub(/^require/, "") } $$1 == "k8s.io/kubernetes" { print $$2 }' clientshim/go.mod)
KUBE_LDFLAGS := $(addprefix -X k8s.io/component-base/version.,gitVersion=$(KUBE_VERSION) gitMajor=1 gitMinor=$(word 2,$(subst ., ,$(KUBE_VERSION))) gitCommit=)
LDFLAGS := -s -w -X main.version=$(VERSION) $(KUBE_LDFLAGS)
# The checkout's path may hold spaces. ROOT and BIN are quoted for the shell, and targets are relative.
ROOT    := "$(CURDIR)"
BIN     := $(ROOT)/bin
TOOLS   := bin/tools

# Tools are installed one at a time, since their requirements clash in one module file.
tool.buf                := github.com/bufbuild/buf/cmd/buf@v1.75.0
tool.protoc-gen-go      := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
tool.protoc-gen-go-grpc := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
tool.golangci-lint      := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
tool.grpcurl            := github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.4
tool.ghz                := github.com/bojand/ghz/cmd/ghz@v0.93.0
tool.helm               := helm.sh/helm/v4/cmd/helm@v4.3.2

# Runs a build and counts its packages aloud: a cold one takes minutes.
progress = { $(1) 2>&1 || echo 'build failed'; } | awk '/^[^ :]+$$/ { if (++n % 200 == 0) { print "  " n " packages compiled"; fflush() }; next } \
	/^go: downloading/ { if (++d % 50 == 1) { print "  downloading modules"; fflush() }; next } { print } /^build failed$$/ { exit 1 }'

.PHONY: help build berth demo demo-stay test test-quick test-shim test-race fuzz parity record chaos soak bench bench-e2e bench-explain load lint generate check-proto tools clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

berth: ## Build bin/berth alone, which is quick
	@echo "Building bin/berth"
	@$(call progress,go build -v -ldflags '$(LDFLAGS)' -o $(BIN)/berth ./cmd/berth)

build: berth ## Build bin/berth and bin/berth-scheduler
	@echo "Building bin/berth-scheduler (about 1,500 packages the first time)"
	@$(call progress,go -C clientshim build -v -ldflags '$(LDFLAGS)' -o $(BIN)/berth-scheduler ./cmd/berth-scheduler)

demo: build ## Schedule an example workload on a real control plane
	@echo "Building etcd and the API server"
	@$(call progress,go -C test build -v -ldflags '-s -w' -o $(BIN)/demo ./demo)
	@$(BIN)/demo --bin $(BIN) $(DEMO_FLAGS)

demo-stay: ## The same, then stay up for berth ui's page, kubectl and grpcurl
	@$(MAKE) --no-print-directory demo DEMO_FLAGS=--stay

test: test-quick test-shim test-race build tools ## Run every test, of all three modules
	BERTH_BIN=$(BIN) go -C test test -vet=off -count=1 -p 1 -timeout 30m ./...
	$(report_skipped_page)

test-quick: ## Test the engine, the service and the command line
	go test ./...

test-shim: ## Run the shim's unit tests
	go -C clientshim test -vet=off ./...

test-race: ## Test the engine, the service and the shim under the race detector
	@if command -v "$$(go env CC)" >/dev/null; then export CGO_ENABLED=1; \
		go test -race ./engine/... ./server/... && go -C clientshim test -vet=off -race . ./internal/...; \
	else echo "Skipping the race detector, which needs a C compiler"; fi

FUZZTIME ?= 20s

fuzz: ## Run each fuzz test whose name matches FUZZ for FUZZTIME (20s)
	@grep -r --include='*_test.go' '^func Fuzz' cmd engine internal server | \
		sed -E 's|/[^/]*:func (Fuzz[A-Za-z0-9]*).*| \1|' | grep -E ' .*($(or $(FUZZ),.))' | sort | { \
		failed=; while read -r package name; do echo "$$name in $$package"; \
			go test ./$$package -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x $(FUZZ_FLAGS) || failed="$$failed $$name"; \
		done; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }; }

include test/versions.mk

# The other tests in test/parity concern only the newest version with its default gates.
parity: $(call oracle,$(KUBERNETES)) ## Compare PODS (100,000) pods with kube-scheduler's own plugins, of version KUBERNETES with FEATURE_GATES
	$(call compare,$(KUBERNETES),$(FEATURE_GATES)) -parity.pods=$(or $(PODS),100000) \
		$(if $(call oracle,$(KUBERNETES))$(FEATURE_GATES),-run 'Test(Answers|Victims)EqualStocks|NoWakeUpIsLost')

record: ## Record kube-scheduler's answers again, for test-quick
	go -C test test -vet=off -count=1 -v ./parity -run RecordStocksAnswers -parity.record=$(ROOT)/engine/testdata/stock_answers.json.gz

chaos: build ## Pack a cluster under 200 faults
	BERTH_BIN=$(BIN) go -C test test -vet=off -count=1 -timeout 1h -v ./chaos -run Faults -chaos.faults=200

soak: build ## Inject FAULTS (10,000) faults over many seeds from SEED (1) on, PARALLEL (three a processor) at a time
	BERTH_BIN=$(BIN) go -C test test -vet=off -count=1 -timeout 0 -v ./chaos -soak.faults=$(or $(FAULTS),10000) \
		-chaos.faults=70 -chaos.seed=$(or $(SEED),1) $(if $(PARALLEL),-soak.parallel=$(PARALLEL))

bench: berth ## Time the scheduling cycle beside kube-scheduler
	go -C test run ./bench/cycle -bin $(BIN) $(BENCH_FLAGS)

bench-e2e: build ## Compare throughput and latency with kube-scheduler's, on a real API server
	go -C test run ./bench/e2e -bin $(BIN) $(BENCH_FLAGS)

bench-explain: berth ## Time explain and snapshot on 150,000 pods
	go -C test run ./bench/explain -bin $(BIN) $(BENCH_FLAGS)

load: berth $(TOOLS)/ghz ## Measure the service alone
	go -C test run ./bench/load -bin $(BIN) -tools $(TOOLS) $(BENCH_FLAGS)

lint: $(TOOLS)/golangci-lint ## Run golangci-lint and go vet
	$(TOOLS)/golangci-lint run ./...
	cd clientshim && $(BIN)/tools/golangci-lint run ./...
	cd test && $(BIN)/tools/golangci-lint run ./...
	go vet ./...
	go -C clientshim vet ./...
	go -C test vet ./...

generate: $(TOOLS)/buf $(TOOLS)/protoc-gen-go $(TOOLS)/protoc-gen-go-grpc ## Generate the API's Go code
	$(TOOLS)/buf generate

# The API must stay compatible with the latest release.
API_BASE ?= 18d14367ce0259f4fc2070467bcc5e8aa94fccc7

check-proto: generate ## Lint the API, and check its compatibility and its generated code
	$(TOOLS)/buf lint
	$(TOOLS)/buf breaking --against '.git#ref=$(API_BASE)'
	@test -z "$$(git status --porcelain proto)" || { echo "proto/ differs from the commit: run make generate, and commit"; exit 1; }

tools: $(TOOLS)/grpcurl $(TOOLS)/ghz ## Install grpcurl and ghz into bin/tools

$(TOOLS)/%:
	GOBIN=$(BIN)/tools go install $(tool.$*)

clean: ## Remove what was built
	rm -rf bin dist

include deploy/release.mk test/ui/chromium.mk

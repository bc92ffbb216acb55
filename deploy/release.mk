# Installing, archives and images. The Makefile includes this file.

.PHONY: install uninstall dist images push-images test-images lint-images helm FORCE

# Binaries go to PREFIX/bin, or else where `go install` would put them.
BINDIR ?= $(if $(PREFIX),$(PREFIX)/bin,$(or $(GOBIN),$(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin))

install: build ## Install berth, kubectl-berth and berth-scheduler into PREFIX/bin or GOBIN
	mkdir -p "$(DESTDIR)$(BINDIR)"
	install -m 755 $(BIN)/berth $(BIN)/berth-scheduler "$(DESTDIR)$(BINDIR)"
	ln -sf berth "$(DESTDIR)$(BINDIR)/kubectl-berth"
	ln -sf berth "$(DESTDIR)$(BINDIR)/kubectl_complete-berth"

uninstall: ## Remove what install added
	rm -f $(foreach name,berth kubectl-berth kubectl_complete-berth berth-scheduler,"$(DESTDIR)$(BINDIR)/$(name)")

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

release   = berth-$(VERSION)-$(subst /,-,$(1))
archives  = $(foreach platform,$(PLATFORMS),$(call release,$(platform)).tar.gz)
SHA256SUM = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

dist: $(addprefix dist/,$(archives)) ## Write an archive for each of PLATFORMS, and their checksums, into dist
	cd dist && $(SHA256SUM) $(archives) > SHA256SUMS

dist/%.tar.gz: dist/%/berth
	cp -R LICENSE README.md CHANGELOG.md docs examples $(<D)
	mkdir $(<D)/deploy && cp -R deploy/chart $(<D)/deploy
	ln -s berth $(<D)/kubectl-berth
	tar -czf $@ -C dist $*

# The binaries for the stem's OS-ARCH. Only Linux gets the scheduler, which runs in the cluster.
cross = GOOS=$(firstword $(subst -, ,$*)) GOARCH=$(lastword $(subst -, ,$*)) go -C $(1) build -v -ldflags '$(LDFLAGS)' -o $(ROOT)/$(@D)/$(2) ./cmd/$(2)

.PRECIOUS: dist/berth-$(VERSION)-%/berth
dist/berth-$(VERSION)-%/berth: FORCE
	@echo "Building $(@D)"
	@rm -rf $(@D)
	@$(call progress,$(call cross,.,berth))
	@$(if $(filter linux-%,$*),$(call progress,$(call cross,clientshim,berth-scheduler)))

# REGISTRY and TAG default to the chart's image.registry and image.tag.
REGISTRY   ?= localhost
TAG        ?= development
IMAGE_ARCH ?= $(shell go env GOARCH)
DOCKER     ?= docker

image-binaries = dist/$(call release,linux/$(IMAGE_ARCH))
write-images   = go -C deploy/images run . -binaries $(ROOT)/$(image-binaries) -out $(ROOT)/dist/images \
	-registry $(REGISTRY) -tag $(TAG) -arch $(IMAGE_ARCH) -version $(VERSION)

images: $(image-binaries)/berth ## Write the images REGISTRY/berth:TAG and REGISTRY/berth-scheduler:TAG into dist/images
	$(write-images)
	@if $(DOCKER) info >/dev/null 2>&1; then \
		$(DOCKER) load -i dist/images/berth.tar && $(DOCKER) load -i dist/images/berth-scheduler.tar; fi

push-images: $(image-binaries)/berth ## Write and push them
	$(write-images) -push

test-images: ## Test the program that makes them
	go -C deploy/images test ./...

lint-images: $(TOOLS)/golangci-lint
	cd deploy/images && $(BIN)/tools/golangci-lint run ./... && go vet ./...

lint: lint-images

helm: $(TOOLS)/helm ## Install Helm into bin/tools

# test/deploy installs the chart with it.
test: helm test-images

# Tests against older versions of Kubernetes. The Makefile includes this file.

.PHONY: record-versions test-older

# An older kube-scheduler's plugins, as a program. Each takes minutes to build the first time.
bin/oracle-%: FORCE
	@test -f test/oracles/$*/go.mod || { echo "There is no oracle for Kubernetes $*: see test/oracles"; exit 1; }
	@echo "Building bin/oracle-$* (about 900 packages the first time)"
	@$(call progress,go -C test/oracles/$* build -v -ldflags '-s -w' -o $(ROOT)/$@ .)

# oracle is the program for a version, and nothing for the one that the test module imports.
oracle = $(addprefix bin/oracle-,$(filter-out $(basename $(KUBE_VERSION:v%=%)),$(1)))
# compare runs test/parity against a version with some gates.
compare = go -C test test -vet=off -count=1 -timeout 2h -v ./parity -parity.oracle=$(addprefix $(ROOT)/,$(call oracle,$(1))) -parity.feature-gates=$(2)

# Together, these move every gate that a rule reads away from its default.
gates.1.34 := InPlacePodVerticalScaling=false,PodLevelResources=false
gates.1.35 := NodeDeclaredFeatures=true,VolumeLimitScaling=true,StorageCapacityScoring=true,TaintTolerationComparisonOperators=true,InPlacePodLevelResourcesVerticalScaling=true
gates.1.37 := TaintTolerationComparisonOperators=true,MatchLabelKeysInPodTopologySpread=false,MatchLabelKeysInPodTopologySpreadSelectorMerge=false,InPlacePodLevelResourcesVerticalScaling=false

record-into = -run RecordDifferences -parity.record=$(ROOT)/engine/testdata/versions/$(1).json.gz

record-versions: $(call oracle,1.34 1.35 1.36) ## Record the answers of older versions and other gates again
	$(foreach version,1.34 1.35 1.36,$(call compare,$(version)) $(call record-into,$(version)) &&) true
	$(foreach version,1.34 1.35 1.37,$(call compare,$(version),$(gates.$(version))) $(call record-into,$(version)-gates) &&) true

define older-needs
make test-older needs a kube-apiserver binary of Kubernetes 1.34, 1.35 or 1.36:
  make test-older KUBE_APISERVER=/path/to/kube-apiserver
Kubernetes' server archive has one, and so has conda-forge's package kubernetes-server.
endef

test-older: $(if $(KUBE_APISERVER),build helm) ## Install the chart on the older API server KUBE_APISERVER, and schedule a pod
	$(if $(shell test -f "$(KUBE_APISERVER)" && echo found),,$(error $(older-needs)))
	BERTH_BIN=$(BIN) go -C test test -vet=off -count=1 -v ./deploy -run TestOlderCluster \
		-deploy.apiserver=$(if $(filter /%,$(firstword $(KUBE_APISERVER))),,$(ROOT)/)"$(KUBE_APISERVER)"

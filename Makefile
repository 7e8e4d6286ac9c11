# The programs are static, and one setting for every target keeps one build cache.
export CGO_ENABLED := 0

# What `make test`, `make bench` and `make lint` cover.
PACKAGES ?= ./...
# Further flags for `go test`, such as -run or -v.
TESTFLAGS ?=
# How many packages are tested at once. Each under e2e/ runs a control plane, which keeps a core busy.
JOBS ?= 2

# What `make image` and `make dist` build. See docs/install.md.
export VERSION ?= $(shell sed -n 's/^appVersion: //p' deploy/plinth/Chart.yaml)
export IMAGE ?= plinth.dev/plinth
export ARCHES ?= amd64 arm64
ARCHIVE ?= dist/plinth-$(VERSION)-image.tar

TESTBED := bin/plinth-testbed
WITH_TOOLS := PATH="$(CURDIR)/bin/tools:$$PATH"

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build tools up down test demo bench lint generate image dist e2e

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-9s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Put the programs in bin/
	go build -o bin/ $(addprefix ./,$(wildcard */cmd/*))

tools: build ## Install Kubernetes, Vault and swtpm if need be, and link them into bin/tools/
	$(TESTBED) tools --link bin/tools

up: build ## Start a testbed with three Trusted nodes in the background
	@$(TESTBED) up

# It must work even while the source does not compile.
down: ## Stop that testbed and remove .testbed/
	@test -x $(TESTBED) || test ! -e .testbed || $(MAKE) build
	@test ! -e .testbed || $(TESTBED) down

test: tools ## Run every test, end-to-end ones included
	$(WITH_TOOLS) go test -p $(JOBS) $(TESTFLAGS) $(PACKAGES)

e2e: build ## As root: take a release through its life on a real kubelet, and attest a Secure Boot guest
	PLINTH_E2E=1 go test -count 1 -p 1 -timeout 15m -v $(TESTFLAGS) ./e2e/cluster ./e2e/guest

image: build ## Build the Dockerfile into an OCI archive in dist/, with no Docker engine
	$(TESTBED) tools --link bin/tools buildah
	$(WITH_TOOLS) e2e/release/image.sh $(ARCHIVE)

dist: build ## Put the CLI's archives, the packaged chart, plain manifests and checksums in dist/
	$(TESTBED) tools --link bin/tools helm
	$(WITH_TOOLS) e2e/release/dist.sh dist

demo: build ## Narrate Plinth at work on a testbed of its own
	@$(TESTBED) demo

bench: tools ## Measure Plinth against its baselines, and write bench.json
	$(WITH_TOOLS) $(TESTBED) bench $(PACKAGES)

lint: build ## Run go vet and golangci-lint
	go vet $(PACKAGES)
	$(TESTBED) tools --link bin/tools golangci-lint
	bin/tools/golangci-lint run $(PACKAGES)

generate: ## Derive the deep-copy code, the CRDs and docs/api.md from the API types
	go tool controller-gen object crd paths=./pkg/api/... output:crd:dir=deploy/plinth/files/crds
	go test -count 1 ./e2e/apidoc -update

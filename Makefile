# The programs are static, and one setting for every target keeps one build cache.
export CGO_ENABLED := 0

PROGRAMS := ./pkg/cmd/plinth ./agent/cmd/plinth-agent ./aggregator/cmd/plinth-aggregator ./e2e/cmd/plinth-testbed

.PHONY: build generate

build: ## Put the programs in bin/
	go build -o bin/ $(PROGRAMS)

generate: ## Derive the deep-copy code and the CRDs from the API types
	go tool controller-gen object crd paths=./pkg/api/... output:crd:dir=deploy/plinth/files/crds

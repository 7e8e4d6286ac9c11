version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: package-comments
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: error-strings
        - name: indent-error-flow
        - name: var-naming
        - name: receiver-naming
    # The import column of docs/architecture.md.
    depguard:
      rules:
        pkg:
          files: ["${base-path}/pkg/**"]
          deny:
            - pkg: plinth.dev/plinth/agent
            - pkg: plinth.dev/plinth/aggregator
            - pkg: plinth.dev/plinth/hardware
            - pkg: plinth.dev/plinth/e2e
            - {pkg: sigs.k8s.io/controller-runtime, desc: only the aggregator uses it}
        hardware:
          files: ["${base-path}/hardware/**"]
          deny:
            - pkg: plinth.dev/plinth/agent
            - pkg: plinth.dev/plinth/aggregator
            - pkg: plinth.dev/plinth/e2e
            - {pkg: k8s.io, desc: hardware knows nothing of Kubernetes}
            - {pkg: sigs.k8s.io, desc: hardware knows nothing of Kubernetes}
        agent:
          files: ["${base-path}/agent/**"]
          deny:
            - pkg: plinth.dev/plinth/aggregator
            - pkg: plinth.dev/plinth/e2e
            - {pkg: sigs.k8s.io/controller-runtime, desc: it would double the agent's memory}
            - {pkg: k8s.io/client-go/kubernetes, desc: it registers every API group and would double the agent's memory}
            - {pkg: helm.sh, desc: charts are never linked into the agent}
        aggregator:
          files: ["${base-path}/aggregator/**"]
          deny:
            - pkg: plinth.dev/plinth/agent
            - pkg: plinth.dev/plinth/hardware
            - pkg: plinth.dev/plinth/e2e
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]

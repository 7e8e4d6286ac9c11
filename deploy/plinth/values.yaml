crds:
  # Install and upgrade the CRDs with the chart.
  install: true
  # Keep them on uninstall. Deleting them deletes every enrolment and revocation.
  keep: true

# The keys of Plinth's taints. Autoscalers recognise their own prefixes: see docs/autoscaling.md.
taints:
  unverified: plinth.dev/unverified
  untrusted: plinth.dev/untrusted

aggregator:
  # Where the API server reaches the aggregator's webhooks, as https://HOST:PORT. Empty means its Service.
  webhookURL: ""

# Each feature's rights are granted only while it is on.
features:
  # Policies may take verdicts from Intel SecL's HostAttributesCrd objects.
  secl:
    enabled: false
  vault:
    enabled: false
    # The namespaces whose VaultUnseals may read Secrets. "*" means all.
    namespaces: []
  networkBaselines:
    enabled: false
    # Refuse pods in a new namespace until its baselines exist.
    holdNewNamespaces: false
  addons:
    enabled: false
  propagation:
    enabled: false
    # The namespaces whose objects may travel. "*" means all, and cluster-scoped objects too.
    namespaces: []
    # The kinds that may go to member clusters. Plinth may read them, and write their finalizers and status.
    push:
      - {apiGroups: [""], resources: [configmaps, secrets]}
    # The kinds that may come from member clusters, in the same form. Plinth may create and delete them.
    pull: []

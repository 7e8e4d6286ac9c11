# One image holds every program.
image:
  repository: plinth.dev/plinth
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:... pins the image, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# Gives each agent a simulated TPM and a sample boot, for kind or minikube. It proves nothing.
trial:
  enabled: false

# debug, info, warn or error.
logLevel: info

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
  # The aggregator's kubelet can read its token, so it belongs on a control-plane node, or one labelled
  # plinth.node-restriction.kubernetes.io/aggregator=true. Preferred also runs where there is none. Required does not.
  placement: Preferred
  # One is active. null means 2 if placement is Required, and otherwise 1, lest a standby land on a worker.
  replicas: null
  # For clusters whose API server or nodes cannot reach pod addresses. It fails the restricted Pod Security level.
  hostNetwork: false
  ports: {agents: 8443, https: 9443, metrics: 8080}
  priorityClassName: system-cluster-critical
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {}
  # Besides those for the control plane and the unverified taint. None may cover the untrusted taint.
  tolerations: []
  podLabels: {}
  podAnnotations: {}
  extraArgs: []
  env: []

agent:
  tpm:
    # The node's resource manager, or an emulator's socket.
    path: /dev/tpmrm0
    # How the agent may open it: DevicePlugin, or Privileged.
    access: DevicePlugin
    # A Secret in the release's namespace whose key "password" opens the endorsement hierarchy.
    endorsementAuthSecret: ""
  # Where the node has mounted securityfs.
  securityfs: /sys/kernel/security
  # HOST:PORT to dial in place of the address that the aggregator publishes.
  aggregatorAddress: ""
  metrics:
    # A port of the node.
    port: 9810
    # Listen on the node's address, where Prometheus can reach it, and not on loopback.
    exposed: false
  priorityClassName: system-node-critical
  # How many agents an upgrade replaces at once. One that is back within the expiry keeps its node's marks.
  maxUnavailable: 10%
  resources:
    requests: {cpu: 10m, memory: 40Mi}
    limits: {memory: 256Mi}
  # The logs are root's, and the device belongs to the user or group tss, whose number varies.
  securityContext:
    runAsUser: 0
    runAsGroup: 0
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
  podSecurityContext:
    seccompProfile: {type: RuntimeDefault}
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  extraArgs: []
  env: []

# Lets the agent open the TPM without privilege. It runs wherever the agent does.
devicePlugin:
  # The kubelet's folder for plugins' sockets.
  directory: /var/lib/kubelet/device-plugins
  resources:
    requests: {cpu: 1m, memory: 16Mi}
    limits: {memory: 64Mi}

# Adds a ResourceQuota for the two priority classes, without which GKE refuses them outside kube-system.
priorityQuota: false

# Runs `plinth cleanup` before `helm uninstall`.
cleanup:
  enabled: true
  # What else it deletes: any of addons, network-policies, propagated and enrollments.
  delete: []

# For the Prometheus Operator and Grafana's sidecar: see docs/monitoring.md.
monitoring:
  # Scrapes the aggregators, and the agents if agent.metrics.exposed is on.
  podMonitors:
    enabled: false
    # What your Prometheus selects monitors by, such as release: kube-prometheus-stack.
    labels: {}
    # Empty means Prometheus's own.
    interval: ""
  rules:
    enabled: false
    # What your Prometheus selects rules by.
    labels: {}
    # Added to every alert, for routing.
    alertLabels: {}
    # Names of alerts to leave out.
    disabled: []
    # Where you keep docs/monitoring.md. Each alert then links to its entry.
    runbookURL: ""
  dashboard:
    enabled: false
    # Empty means the release's.
    namespace: ""
    # What Grafana's sidecar looks for.
    labels: {grafana_dashboard: "1"}
    annotations: {}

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
    # Whoever may then write an Addon has the rights of these accounts.
    enabled: false
    # The rights of plinth-addons, which applies an Addon that names no account. "" leaves it only reading.
    clusterRole: cluster-admin
    # The ServiceAccounts in Plinth's namespace that an Addon may name.
    serviceAccounts: []
  propagation:
    enabled: false
    # The namespaces whose objects may travel. "*" means all, and cluster-scoped objects too.
    namespaces: []
    # The kinds that may go to member clusters. Plinth may read them, and write their finalizers and status.
    # Here and in pull, a wildcard in all namespaces amounts to cluster-admin.
    push:
      - {apiGroups: [""], resources: [configmaps, secrets]}
    # The kinds that may come from member clusters, in the same form. Plinth may create and delete them.
    pull: []

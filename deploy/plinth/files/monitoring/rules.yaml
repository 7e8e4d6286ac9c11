# Plinth's alerts, as a Prometheus rule file. Each has an entry in docs/monitoring.md.
# They aggregate over the aggregators, so that a change of leader does not restart `for`.
groups:
  - name: plinth.aggregator
    rules:
      - alert: PlinthAggregatorAbsent
        expr: absent(plinth_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Plinth aggregator is active.
          description: "No node is being verified, and nothing that needs a Trusted node is granted."
      - alert: PlinthNoAgentsConnected
        expr: max(plinth_agents_connected) == 0 and on () sum(plinth_nodes) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No agent reaches the Plinth aggregator.
          description: "Every node under an enforcing policy goes Stale and takes no new pods."
      - alert: PlinthWritesFailing
        expr: sum(rate(plinth_node_write_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Plinth cannot store its verdicts.
          description: "Writes of Nodes, NodeReports or Enrollments fail, so labels and taints may be out of date."
      - alert: PlinthCertificateExpiring
        expr: max(plinth_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The Plinth aggregator's certificate was not renewed.
          description: "It expires in {{ $value | humanizeDuration }}."
  - name: plinth.fleet
    rules:
      - alert: PlinthNodeUntrusted
        expr: max(plinth_nodes{verdict="Untrusted"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A node is Untrusted.
          description: "Untrusted nodes: {{ $value }}."
      - alert: PlinthNodesUnverified
        expr: max by (verdict) (plinth_nodes{verdict=~"Pending|Stale"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nodes are not being verified.
          description: "{{ $labels.verdict }} nodes: {{ $value }}."
      # A reason's series begins at its first refusal, which increase() alone would miss.
      - alert: PlinthEvidenceRefused
        expr: sum by (reason) (increase(plinth_refusals_total[15m]) > 0 or plinth_refusals_total unless plinth_refusals_total offset 15m)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Plinth refused a caller or its evidence.
          description: "The reason was {{ $labels.reason }}."
      - alert: PlinthBudgetExhausted
        expr: max(plinth_budget_waiting) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Untrusted nodes keep their pods, because the budget is spent.
          description: "Nodes that wait for a slot: {{ $value }}."
      - alert: PlinthEvictionsBlocked
        expr: sum by (result) (rate(plinth_evictions_total{result!="evicted"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods cannot be evicted from an Untrusted node.
          description: "Evictions keep ending as {{ $labels.result }}."
      - alert: PlinthNodesReleased
        expr: max(plinth_nodes_released) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: An emergency release is still in force.
          description: "Nodes that Plinth does not taint or drain: {{ $value }}."
  - name: plinth.agents
    rules:
      - alert: PlinthAgentDisconnected
        expr: max by (node) (plinth_agent_connected) == 0 and on () max(plinth_agents_connected) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An agent cannot reach the Plinth aggregator.
          description: "The agent on {{ $labels.node }} is not connected, though others are."
      - alert: PlinthAgentProblem
        expr: max by (node, reason) (plinth_agent_problem{reason!="NoTPM"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An agent cannot gather evidence.
          description: "The agent on {{ $labels.node }} reports {{ $labels.reason }}."
  - name: plinth.features
    rules:
      - alert: PlinthVaultSealed
        expr: sum by (namespace, name) (max by (namespace, name, state) (plinth_vault_servers{state=~"Sealed|Unknown"})) - max by (namespace, name) (plinth_vault_held_sealed) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A Vault server is not unsealed.
          description: "Servers of {{ $labels.namespace }}/{{ $labels.name }} that are sealed or do not answer: {{ $value }}."
      - alert: PlinthVaultHeldSealed
        expr: max by (namespace, name) (plinth_vault_held_sealed) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A Vault server was sealed while it ran, and is left so.
          description: "Servers of {{ $labels.namespace }}/{{ $labels.name }} that are held sealed: {{ $value }}."
      - alert: PlinthVaultWrongShares
        expr: max by (namespace, name) (plinth_vault_wrong_shares) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some of a Vault's key shares are wrong.
          description: "Wrong shares of {{ $labels.namespace }}/{{ $labels.name }}: {{ $value }}."
      - alert: PlinthVaultFewHolders
        expr: max by (namespace, name) (plinth_vault_holders) < 2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Too few nodes can open a Vault's wrapped shares.
          description: "Nodes that can unseal {{ $labels.namespace }}/{{ $labels.name }}: {{ $value }}."
      - alert: PlinthBaselinesMissing
        expr: max(plinth_baseline_policies{state="missing"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Namespaces lack a baseline's NetworkPolicy.
          description: "Missing policies: {{ $value }}."
      - alert: PlinthQuarantineIncomplete
        expr: max by (isolation) (plinth_quarantined_nodes{isolation=~"Partial|None"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pods on a quarantined node can still reach others.
          description: "Nodes whose isolation is {{ $labels.isolation }}: {{ $value }}."
      - alert: PlinthAddonNotReady
        expr: max by (addon) (plinth_addon_condition{condition="Ready"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An addon is not ready.
          description: "The Addon {{ $labels.addon }} is not Ready."
      - alert: PlinthMemberUnknown
        expr: max by (state) (plinth_member_clusters{state=~"unreachable|unknown"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A member cluster does not report its trust.
          description: "Members that are {{ $labels.state }}: {{ $value }}."
      - alert: PlinthPropagationFailing
        expr: max(plinth_placements{state="Failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects do not reach a member cluster.
          description: "Failed placements: {{ $value }}."
      - alert: PlinthSecretsExposed
        expr: max(plinth_exposed_secrets) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Secrets were on a member cluster that lost trust.
          description: "Secrets to rotate: {{ $value }}."

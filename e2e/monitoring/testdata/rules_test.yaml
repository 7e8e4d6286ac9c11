# For `promtool test rules`. A fault begins at minute 10, unless the series says otherwise, and is over by minute 90.
# Each alert must be silent a minute before its `for` has passed, fire when it has, and end after the fault.
rule_files: [../../../deploy/plinth/files/monitoring/rules.yaml]
tests:
  - name: "PlinthAggregatorAbsent: only a standby is left"
    interval: 1m
    input_series:
      - {series: 'plinth_leader{pod="a"}', values: 1x9 stale _x79 1x30}
      - {series: 'plinth_leader{pod="b"}', values: 0x120}
    alert_rule_test:
      - {alertname: PlinthAggregatorAbsent, eval_time: 14m}
      - alertname: PlinthAggregatorAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Plinth aggregator is active.
              description: "No node is being verified, and nothing that needs a Trusted node is granted."
      - {alertname: PlinthAggregatorAbsent, eval_time: 110m}
  - name: "PlinthNoAgentsConnected: a standby's zero does not count"
    interval: 1m
    input_series:
      - {series: 'plinth_agents_connected{pod="a"}', values: 3x9 0x79 3x30}
      - {series: 'plinth_agents_connected{pod="b"}', values: 0x120}
      - {series: 'plinth_nodes{verdict="Stale"}', values: 3x120}
    alert_rule_test:
      - {alertname: PlinthNoAgentsConnected, eval_time: 14m}
      - alertname: PlinthNoAgentsConnected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No agent reaches the Plinth aggregator.
              description: "Every node under an enforcing policy goes Stale and takes no new pods."
      - {alertname: PlinthNoAgentsConnected, eval_time: 110m}
  - name: "PlinthWritesFailing: writes keep failing"
    interval: 1m
    input_series:
      - {series: 'plinth_node_write_errors_total', values: 0x9 1+1x79 80x30}
    alert_rule_test:
      - {alertname: PlinthWritesFailing, eval_time: 19m}
      - alertname: PlinthWritesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Plinth cannot store its verdicts.
              description: "Writes of Nodes, NodeReports or Enrollments fail, so labels and taints may be out of date."
      - {alertname: PlinthWritesFailing, eval_time: 110m}
  - name: "PlinthCertificateExpiring: a day is left"
    interval: 1m
    input_series:
      - {series: 'plinth_certificate_expiry_timestamp_seconds', values: 3000000x9 90600x79 3000000x30}
    alert_rule_test:
      - {alertname: PlinthCertificateExpiring, eval_time: 69m}
      - alertname: PlinthCertificateExpiring
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The Plinth aggregator's certificate was not renewed.
              description: "It expires in 1d 0h 0m 0s."
      - {alertname: PlinthCertificateExpiring, eval_time: 110m}
  - name: "PlinthNodeUntrusted: the leader changes meanwhile"
    interval: 1m
    input_series:
      - {series: 'plinth_nodes{verdict="Untrusted", pod="a"}', values: 0x9 2 stale}
      - {series: 'plinth_nodes{verdict="Untrusted", pod="b"}', values: _x11 2x78 0x30}
      - {series: 'plinth_nodes{verdict="Trusted", pod="b"}', values: 5x120}
    alert_rule_test:
      - {alertname: PlinthNodeUntrusted, eval_time: 10m}
      - alertname: PlinthNodeUntrusted
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A node is Untrusted.
              description: "Untrusted nodes: 2."
      - {alertname: PlinthNodeUntrusted, eval_time: 110m}
  - name: "PlinthNodesUnverified: Unmanaged nodes do not count"
    interval: 1m
    input_series:
      - {series: 'plinth_nodes{verdict="Stale"}', values: 0x9 2x79 0x30}
      - {series: 'plinth_nodes{verdict="Unmanaged"}', values: 5x120}
    alert_rule_test:
      - {alertname: PlinthNodesUnverified, eval_time: 24m}
      - alertname: PlinthNodesUnverified
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, verdict: Stale}
            exp_annotations:
              summary: Nodes are not being verified.
              description: "Stale nodes: 2."
      - {alertname: PlinthNodesUnverified, eval_time: 110m}
  - name: "PlinthEvidenceRefused: the very first refusal counts"
    interval: 1m
    input_series:
      - {series: 'plinth_refusals_total{reason="BadSignature"}', values: _x10 1x110}
    alert_rule_test:
      - {alertname: PlinthEvidenceRefused, eval_time: 10m}
      - alertname: PlinthEvidenceRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, reason: BadSignature}
            exp_annotations:
              summary: Plinth refused a caller or its evidence.
              description: "The reason was BadSignature."
      - {alertname: PlinthEvidenceRefused, eval_time: 110m}
  - name: "PlinthEvidenceRefused: so do later ones"
    interval: 1m
    input_series:
      - {series: 'plinth_refusals_total{reason="TPMChanged"}', values: 1x29 2x90}
    alert_rule_test:
      - {alertname: PlinthEvidenceRefused, eval_time: 30m}
      - alertname: PlinthEvidenceRefused
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, reason: TPMChanged}
            exp_annotations:
              summary: Plinth refused a caller or its evidence.
              description: "The reason was TPMChanged."
      - {alertname: PlinthEvidenceRefused, eval_time: 110m}
  - name: "PlinthBudgetExhausted: nodes wait"
    interval: 1m
    input_series:
      - {series: 'plinth_budget_waiting', values: 0x9 4x79 0x30}
    alert_rule_test:
      - {alertname: PlinthBudgetExhausted, eval_time: 14m}
      - alertname: PlinthBudgetExhausted
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Untrusted nodes keep their pods, because the budget is spent.
              description: "Nodes that wait for a slot: 4."
      - {alertname: PlinthBudgetExhausted, eval_time: 110m}
  - name: "PlinthEvictionsBlocked: evictions that work do not count"
    interval: 1m
    input_series:
      - {series: 'plinth_evictions_total{result="blocked"}', values: 0x9 1+1x79 80x30}
      - {series: 'plinth_evictions_total{result="evicted"}', values: 0+1x120}
    alert_rule_test:
      - {alertname: PlinthEvictionsBlocked, eval_time: 24m}
      - alertname: PlinthEvictionsBlocked
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, result: blocked}
            exp_annotations:
              summary: Pods cannot be evicted from an Untrusted node.
              description: "Evictions keep ending as blocked."
      - {alertname: PlinthEvictionsBlocked, eval_time: 110m}
  - name: "PlinthNodesReleased: a release is forgotten"
    interval: 1m
    input_series:
      - {series: 'plinth_nodes_released', values: 0x9 3x79 0x30}
    alert_rule_test:
      - {alertname: PlinthNodesReleased, eval_time: 69m}
      - alertname: PlinthNodesReleased
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An emergency release is still in force.
              description: "Nodes that Plinth does not taint or drain: 3."
      - {alertname: PlinthNodesReleased, eval_time: 110m}
  - name: "PlinthAgentDisconnected: it is quiet once no agent is connected"
    interval: 1m
    input_series:
      - {series: 'plinth_agent_connected{node="n1"}', values: 1x9 0x110}
      - {series: 'plinth_agent_connected{node="n2"}', values: 1x9 1x79 0x30}
      - {series: 'plinth_agents_connected', values: 2x9 1x79 0x30}
    alert_rule_test:
      - {alertname: PlinthAgentDisconnected, eval_time: 14m}
      - alertname: PlinthAgentDisconnected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node: n1}
            exp_annotations:
              summary: An agent cannot reach the Plinth aggregator.
              description: "The agent on n1 is not connected, though others are."
      - {alertname: PlinthAgentDisconnected, eval_time: 110m}
  - name: "PlinthAgentProblem: a node without a TPM does not count"
    interval: 1m
    input_series:
      - {series: 'plinth_agent_problem{node="n1", reason="TPMBusy"}', values: _x10 1x79 stale}
      - {series: 'plinth_agent_problem{node="n2", reason="NoTPM"}', values: 1x120}
    alert_rule_test:
      - {alertname: PlinthAgentProblem, eval_time: 24m}
      - alertname: PlinthAgentProblem
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, node: n1, reason: TPMBusy}
            exp_annotations:
              summary: An agent cannot gather evidence.
              description: "The agent on n1 reports TPMBusy."
      - {alertname: PlinthAgentProblem, eval_time: 110m}
  - name: "PlinthVaultSealed: a server that is held sealed does not count"
    interval: 1m
    input_series:
      - {series: 'plinth_vault_servers{namespace="vault", name="main", state="Sealed"}', values: 1x9 2x79 1x30}
      - {series: 'plinth_vault_servers{namespace="vault", name="main", state="Unknown"}', values: 0x9 1x79 0x30}
      - {series: 'plinth_vault_servers{namespace="vault", name="main", state="Unsealed"}', values: 2x9 0x79 2x30}
      - {series: 'plinth_vault_held_sealed{namespace="vault", name="main"}', values: 1x120}
    alert_rule_test:
      - {alertname: PlinthVaultSealed, eval_time: 14m}
      - alertname: PlinthVaultSealed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: vault, name: main}
            exp_annotations:
              summary: A Vault server is not unsealed.
              description: "Servers of vault/main that are sealed or do not answer: 2."
      - {alertname: PlinthVaultSealed, eval_time: 110m}
  - name: "PlinthVaultHeldSealed: a seal is held"
    interval: 1m
    input_series:
      - {series: 'plinth_vault_held_sealed{namespace="vault", name="main"}', values: 0x9 1x79 0x30}
    alert_rule_test:
      - {alertname: PlinthVaultHeldSealed, eval_time: 24m}
      - alertname: PlinthVaultHeldSealed
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: vault, name: main}
            exp_annotations:
              summary: A Vault server was sealed while it ran, and is left so.
              description: "Servers of vault/main that are held sealed: 1."
      - {alertname: PlinthVaultHeldSealed, eval_time: 110m}
  - name: "PlinthVaultWrongShares: a share is wrong"
    interval: 1m
    input_series:
      - {series: 'plinth_vault_wrong_shares{namespace="vault", name="main"}', values: 0x9 1x79 0x30}
    alert_rule_test:
      - {alertname: PlinthVaultWrongShares, eval_time: 14m}
      - alertname: PlinthVaultWrongShares
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: vault, name: main}
            exp_annotations:
              summary: Some of a Vault's key shares are wrong.
              description: "Wrong shares of vault/main: 1."
      - {alertname: PlinthVaultWrongShares, eval_time: 110m}
  - name: "PlinthVaultFewHolders: two are enough"
    interval: 1m
    input_series:
      - {series: 'plinth_vault_holders{namespace="vault", name="main"}', values: 2x9 1x79 2x30}
    alert_rule_test:
      - {alertname: PlinthVaultFewHolders, eval_time: 39m}
      - alertname: PlinthVaultFewHolders
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: vault, name: main}
            exp_annotations:
              summary: Too few nodes can open a Vault's wrapped shares.
              description: "Nodes that can unseal vault/main: 1."
      - {alertname: PlinthVaultFewHolders, eval_time: 110m}
  - name: "PlinthBaselinesMissing: ready policies do not count"
    interval: 1m
    input_series:
      - {series: 'plinth_baseline_policies{state="missing"}', values: 0x9 2x79 0x30}
      - {series: 'plinth_baseline_policies{state="ready"}', values: 9x120}
    alert_rule_test:
      - {alertname: PlinthBaselinesMissing, eval_time: 19m}
      - alertname: PlinthBaselinesMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Namespaces lack a baseline's NetworkPolicy.
              description: "Missing policies: 2."
      - {alertname: PlinthBaselinesMissing, eval_time: 110m}
  - name: "PlinthQuarantineIncomplete: full isolation does not count"
    interval: 1m
    input_series:
      - {series: 'plinth_quarantined_nodes{isolation="Partial"}', values: 0x9 1x79 0x30}
      - {series: 'plinth_quarantined_nodes{isolation="Full"}', values: 1x120}
    alert_rule_test:
      - {alertname: PlinthQuarantineIncomplete, eval_time: 14m}
      - alertname: PlinthQuarantineIncomplete
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, isolation: Partial}
            exp_annotations:
              summary: Pods on a quarantined node can still reach others.
              description: "Nodes whose isolation is Partial: 1."
      - {alertname: PlinthQuarantineIncomplete, eval_time: 110m}
  - name: "PlinthAddonNotReady: other conditions do not count"
    interval: 1m
    input_series:
      - {series: 'plinth_addon_condition{addon="multus", condition="Ready"}', values: 1x9 0x79 1x30}
      - {series: 'plinth_addon_condition{addon="multus", condition="Stalled"}', values: 0x120}
    alert_rule_test:
      - {alertname: PlinthAddonNotReady, eval_time: 24m}
      - alertname: PlinthAddonNotReady
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, addon: multus}
            exp_annotations:
              summary: An addon is not ready.
              description: "The Addon multus is not Ready."
      - {alertname: PlinthAddonNotReady, eval_time: 110m}
  - name: "PlinthMemberUnknown: members that report do not count"
    interval: 1m
    input_series:
      - {series: 'plinth_member_clusters{state="unreachable"}', values: 0x9 1x79 0x30}
      - {series: 'plinth_member_clusters{state="below"}', values: 1x120}
    alert_rule_test:
      - {alertname: PlinthMemberUnknown, eval_time: 19m}
      - alertname: PlinthMemberUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, state: unreachable}
            exp_annotations:
              summary: A member cluster does not report its trust.
              description: "Members that are unreachable: 1."
      - {alertname: PlinthMemberUnknown, eval_time: 110m}
  - name: "PlinthPropagationFailing: held placements do not count"
    interval: 1m
    input_series:
      - {series: 'plinth_placements{state="Failed"}', values: 0x9 1x79 0x30}
      - {series: 'plinth_placements{state="Held"}', values: 1x120}
    alert_rule_test:
      - {alertname: PlinthPropagationFailing, eval_time: 24m}
      - alertname: PlinthPropagationFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Objects do not reach a member cluster.
              description: "Failed placements: 1."
      - {alertname: PlinthPropagationFailing, eval_time: 110m}
  - name: "PlinthSecretsExposed: Secrets wait for rotation"
    interval: 1m
    input_series:
      - {series: 'plinth_exposed_secrets', values: 0x9 2x79 0x30}
    alert_rule_test:
      - {alertname: PlinthSecretsExposed, eval_time: 10m}
      - alertname: PlinthSecretsExposed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Secrets were on a member cluster that lost trust.
              description: "Secrets to rotate: 2."
      - {alertname: PlinthSecretsExposed, eval_time: 110m}

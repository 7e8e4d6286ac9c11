# An addon that the catalogue lacks, as a chart of your own:
#
#   helm package dynamic-networks
#   kubectl -n plinth-system create configmap dynamic-networks --from-file dynamic-networks-1.0.0.tgz
#   sha256sum dynamic-networks-1.0.0.tgz     # goes into digest below
#
# The chart says nothing of placement, mirrors or trust. Plinth adds those to any chart.
apiVersion: plinth.dev/v1alpha1
kind: Addon
metadata: {name: dynamic-networks}
spec:
  chart:
    configMap: dynamic-networks
    digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  dependsOn: [multus]
  nodes: {requireTrusted: true}
  values: {criSocket: /run/containerd/containerd.sock}

# Every entry of the catalogue. The chart must be installed with features.addons.enabled=true.
apiVersion: plinth.dev/v1alpha1
kind: Addon
metadata: {name: multus}
spec:
  catalog: multus
  nodes: {requireTrusted: true}
---
apiVersion: plinth.dev/v1alpha1
kind: Addon
metadata: {name: linux-bridge}
spec:
  catalog: linux-bridge
  dependsOn: [multus]
  nodes: {requireTrusted: true}
---
apiVersion: plinth.dev/v1alpha1
kind: Addon
metadata: {name: ovs}
spec:
  catalog: ovs
  dependsOn: [multus]
  nodes:
    requireTrusted: true
    rules:
    - {expression: '"openvswitch" in selfReported.kernelModules', message: Open vSwitch is not running on it}
---
apiVersion: plinth.dev/v1alpha1
kind: Addon
metadata: {name: macvtap}
spec:
  catalog: macvtap
  dependsOn: [multus]
  nodes: {requireTrusted: true}
  values:
    resources: [{name: dataplane, lowerDevice: eth1, capacity: 50}]
---
apiVersion: plinth.dev/v1alpha1
kind: Addon
metadata: {name: kubemacpool}
spec:
  catalog: kubemacpool
  namespace: kubemacpool
  # Keeps its pods on Trusted nodes.
  nodes: {requireTrusted: true}

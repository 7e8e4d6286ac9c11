apiVersion: v2
name: linux-bridge
description: The bridge and tuning plugins, and a marker that offers each node's bridges as resources
version: 1.0.0
appVersion: 0.13.0
sources: [https://github.com/containernetworking/plugins, https://github.com/kubevirt/bridge-marker]
annotations:
  # Moving a folder would leave files in the old one, where no clean-up would find them.
  plinth.dev/frozen-values: cni.binDir

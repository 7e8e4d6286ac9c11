apiVersion: v2
name: ovs
description: The Open vSwitch plugins, and a marker that offers each node's bridges as resources
version: 1.0.0
appVersion: v0.39.0
sources: [https://github.com/k8snetworkplumbingwg/ovs-cni]
annotations:
  # Moving a folder would leave files in the old one, where no clean-up would find them.
  plinth.dev/frozen-values: cni.binDir

apiVersion: v2
name: macvtap
description: The macvtap plugin and its device plugin
version: 1.0.0
appVersion: v0.13.2
sources: [https://github.com/kubevirt/macvtap-cni]
annotations:
  # Moving a folder would leave files in the old one, where no clean-up would find them.
  plinth.dev/frozen-values: cni.binDir

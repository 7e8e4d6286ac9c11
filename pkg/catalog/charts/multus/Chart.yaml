apiVersion: v2
name: multus
description: Multus, which attaches more networks to a pod
version: 1.0.0
appVersion: v4.3.0
sources: [https://github.com/k8snetworkplumbingwg/multus-cni]
annotations:
  # Moving a folder would leave files in the old one, where no clean-up would find them.
  plinth.dev/frozen-values: cni.binDir, cni.confDir

apiVersion: v2
name: kubemacpool
description: KubeMacPool, which gives secondary interfaces their MAC addresses
version: 1.0.0
appVersion: v0.51.0-28-g0e9285f
sources: [https://github.com/k8snetworkplumbingwg/kubemacpool]
annotations:
  # Running machines hold addresses of the old range, which another cluster may be given.
  plinth.dev/frozen-values: range

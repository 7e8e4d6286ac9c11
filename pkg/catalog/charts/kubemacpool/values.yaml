image: quay.io/kubevirt/kubemacpool@sha256:d009c4829af2a3b46f70d54687075aa401d216c27fd965f24c0c5b7b3b7d92c7
# start and end. Without them, the range is 2^20 addresses that follow from the cluster's identity.
range: {}
# How long the webhook's certificates last, and for how long a successor overlaps each.
certificates:
  caRotateInterval: 48h
  caOverlapInterval: 24h
  certRotateInterval: 24h
  certOverlapInterval: 12h
# minVersion and cipherSuites, by their names in Go. Without them, KubeMacPool's own defaults hold.
tls: {}

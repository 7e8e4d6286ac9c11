image: quay.io/kubevirt/cni-default-plugins@sha256:976a24392c2a096c38c2663d234b2d3131f5c24558889196d30b9ac1b6716788
markerImage: quay.io/kubevirt/bridge-marker@sha256:f9611ec10bb4aec44b0ec19f9b9d748a36255c089a1f59bc76e5fc37acc0fed2
cni:
  binDir: /opt/cni/bin
  # Leaves the plugins on the hosts when the addon is removed. A pod that uses one cannot be torn down without it.
  keepBinaries: false

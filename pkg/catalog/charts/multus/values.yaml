image: ghcr.io/k8snetworkplumbingwg/multus-cni@sha256:2b9671447f3ea4e7e56730843dbf59445b9307246f393b61386b896d56ae51c9
cni:
  binDir: /opt/cni/bin
  confDir: /etc/cni/net.d
kubeletDir: /var/lib/kubelet
logLevel: error
# Lets a pod use only the NetworkAttachmentDefinitions of its own namespace, and of default.
namespaceIsolation: false

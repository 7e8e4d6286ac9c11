image: quay.io/kubevirt/macvtap-cni@sha256:aee6d9beb458fa76b0eab34335e2b528ad9eaff74b87be2fd62658ba77cbfa87
cni:
  binDir: /opt/cni/bin
  # Leaves the plugins on the hosts when the addon is removed. A pod that uses one cannot be torn down without it.
  keepBinaries: false
kubeletDir: /var/lib/kubelet
# Each has name and lowerDevice, and may have mode and capacity.
resources: []
# In place of resources, a ConfigMap of your own with DP_MACVTAP_CONF. Plinth never writes it.
configMap: ""

apiVersion: karydia.gardener.cloud/v1alpha1
kind: KarydiaConfig
metadata:
  name: karydia-config
spec:
  enforcement: true
  networkPolicies: "no-system; gone"
  seccompProfile: runtime/default
---
apiVersion: karydia.gardener.cloud/v1alpha1
kind: KarydiaNetworkPolicy
metadata:
  name: no-system
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchExpressions:
              - {key: karydia.gardener.cloud/name, operator: NotIn, values: [kube-system]}
    - to:
        - namespaceSelector:
            matchLabels: {karydia.gardener.cloud/name: kube-system}
      ports: [{port: 53, protocol: UDP}]
---
apiVersion: karydia.gardener.cloud/v1alpha1
kind: KarydiaNetworkPolicy
metadata:
  name: closed
spec:
  podSelector: {}
---
apiVersion: karydia.gardener.cloud/v1alpha1
kind: KarydiaNetworkPolicy
metadata:
  name: misspelt
spec:
  ingres: []
---
apiVersion: v1
kind: Namespace
metadata:
  name: bank
  annotations:
    karydia.gardener.cloud/networkPolicy: closed;no-system
---
apiVersion: v1
kind: Namespace
metadata:
  name: lab
  annotations:
    karydia.gardener.cloud/networkPolicy: ""

# kubean's Cluster and Manifest with the fields, types and required lists of kubean.io/v1alpha1, and a kind of our own.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusters.kubean.io}
spec:
  group: kubean.io
  scope: Cluster
  names: {kind: Cluster, plural: clusters}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [hostsConfRef, varsConfRef]
              properties:
                hostsConfRef: &ref {type: object, required: [name, namespace], properties: {name: &text {type: string}, namespace: *text}}
                varsConfRef: *ref
                kubeconfRef: *ref
                sshAuthRef: *ref
                preCheckRef: *ref
            status:
              type: object
              required: [conditions]
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    required: [clusterOps]
                    properties: {clusterOps: *text, status: *text, startTime: &time {type: string, format: date-time}, endTime: *time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: manifests.kubean.io}
spec:
  group: kubean.io
  scope: Cluster
  names: {kind: Manifest, plural: manifests}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                kubeanVersion: &text {type: string}
                kubesprayVersion: *text
                components: &components
                  type: array
                  items: {type: object, required: [name], properties: {name: *text, defaultVersion: *text, versionRange: &texts {type: array, items: *text}}}
                docker: &docker
                  type: array
                  items: {type: object, required: [os], properties: {os: *text, defaultVersion: *text, versionRange: *texts}}
                localService:
                  type: object
                  properties:
                    imageRepo: {type: object, additionalProperties: *text}
                    imageRepoAuth: {type: array, items: {type: object, properties: {imageRepoAddress: *text, userName: *text, passwordBase64: *text}}}
                    imageRepoScheme: *text
                    filesRepo: *text
                    yumRepos: {type: object, additionalProperties: *texts}
                    hostsMap: {type: array, items: {type: object, properties: {domain: *text, address: *text}}}
            status:
              type: object
              properties:
                localAvailable: {type: object, properties: {kubesprayImage: *text, components: *components, docker: *docker}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}

apiVersion: v2
name: plinth
description: Attests Kubernetes nodes with their TPMs, and gives each only what its evidence entitles it to
type: application
version: 0.1.0
appVersion: 0.1.0
# Pod-bound tokens name their node from 1.30 on, and CRDs can use CEL's format library from 1.32 on.
kubeVersion: ">=1.32.0-0"

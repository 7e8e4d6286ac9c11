apiVersion: v2
name: dynamic-networks
description: Attaches and detaches the networks of running pods, through Multus
version: 1.0.0
appVersion: v0.3.8
sources: [https://github.com/k8snetworkplumbingwg/multus-dynamic-networks-controller]

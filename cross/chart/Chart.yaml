apiVersion: v2
name: tilewatch
description: Watches groups of cameras, each on a node of its own
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.23.0-0"

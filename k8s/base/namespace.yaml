apiVersion: v1
kind: Namespace
metadata:
  name: rankshard
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# No server calls the Kubernetes API.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rankshard
automountServiceAccountToken: false

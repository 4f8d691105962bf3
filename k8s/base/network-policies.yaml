# A pod that a policy selects accepts only what some policy allows. This one selects them all.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rankshard-metrics
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rankshard}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 7490}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rankshard-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
  ingress:
    - ports: [{port: 7440}, {port: 7480}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rankshard-coordinator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: coordinator}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
      ports: [{port: 7440}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rankshard-shard
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: shard}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: gateway}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: coordinator}
      ports: [{port: 7440}]

apiVersion: apps/v1
kind: Deployment
metadata:
  name: rankshard-coordinator
spec:
  # One leads, and the other stands by.
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: coordinator}
    spec:
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: coordinator}
      containers:
        - name: server
          command: [rankshard-coordinator]
          env:
            - name: RANKSHARD_LEDGER
              valueFrom: {secretKeyRef: {name: rankshard, key: ledger}}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rankshard-coordinator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: coordinator}

# Shards have no volume: what they hold is copied from the others, or loaded from the ledger.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rankshard-shard
spec:
  # More than RANKSHARD_REPLICAS, so that a stopping shard's pieces keep all their replicas.
  replicas: 3
  serviceName: rankshard-shard
  # They start together. An update still replaces one at a time, and goes on when the new one is
  # ready, which it is only once no piece lacks a replica.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: shard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: shard}
    spec:
      # Above RANKSHARD_DRAIN_SECONDS.
      terminationGracePeriodSeconds: 330
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: shard}
      containers:
        - name: server
          command: [rankshard-shard]
          env:
            - {name: RANKSHARD_DRAIN_SECONDS, value: "300"}
          # For 50 million players with UUIDs. While a shard drains, each of the other two
          # holds a whole replica, with room for the copies that a move makes.
          resources:
            requests: {cpu: "2", memory: 7Gi}
            limits: {memory: 7Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: rankshard-shard
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: shard}
  ports:
    - {name: grpc, port: 7440, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rankshard-shard
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rankshard, app.kubernetes.io/component: shard}

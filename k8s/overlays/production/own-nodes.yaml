# The leader puts a piece's replicas on different shards, and knows nothing of nodes. With one
# shard a node, losing a node loses at most one replica of each piece.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rankshard-shard
  namespace: rankshard
spec:
  template:
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: rankshard
                  app.kubernetes.io/component: shard

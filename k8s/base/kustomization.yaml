# It needs four Secrets, which it does not make: see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rankshard
resources:
  - namespace.yaml
  - gateway.yaml
  - coordinator.yaml
  - shard.yaml
  - network-policies.yaml
patches:
  - path: every-server.yaml
    target:
      kind: Deployment|StatefulSet
# Its name has a hash of its content, so a change here rolls the servers.
configMapGenerator:
  - name: rankshard
    literals:
      - RANKSHARD_HOST=0.0.0.0
      - RANKSHARD_PORT=7440
      - RANKSHARD_METRICS_ADDRESS=0.0.0.0:7490
      - RANKSHARD_REPLICAS=2
      - RANKSHARD_CLUSTER_CA=/tls/cluster/ca.crt
      - RANKSHARD_CLUSTER_CERT=/tls/cluster/tls.crt
      - RANKSHARD_CLUSTER_KEY=/tls/cluster/tls.key
      - RANKSHARD_ETCD_CA=/tls/etcd/ca.crt
      - RANKSHARD_ETCD_CERT=/tls/etcd/tls.crt
      - RANKSHARD_ETCD_KEY=/tls/etcd/tls.key

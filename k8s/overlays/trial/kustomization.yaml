# Fits on one small node, with one etcd member and one PostgreSQL server. Not for real scores.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rankshard
resources:
  - ../../base
  - etcd.yaml
  - postgres.yaml
patches:
  - target:
      name: rankshard-(gateway|coordinator|shard)
      kind: Deployment|StatefulSet
    patch: |-
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 100m, memory: 192Mi}, limits: {memory: 1Gi}}
  # With the default of 100 connections, PostgreSQL has room for no more.
  - target: {kind: HorizontalPodAutoscaler}
    patch: |-
      - {op: replace, path: /spec/maxReplicas, value: 3}

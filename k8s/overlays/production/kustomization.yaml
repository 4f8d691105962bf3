# etcd and PostgreSQL run elsewhere. The Secret named rankshard says where.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
images:
  # Set newName to where you pushed the image.
  - {name: rankshard, newName: rankshard, newTag: 0.2.0}
patches:
  - path: own-nodes.yaml

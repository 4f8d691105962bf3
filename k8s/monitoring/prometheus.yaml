# For a Prometheus in the namespace `monitoring`, which may list the pods in `rankshard`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yaml
scrape_configs:
  - job_name: rankshard
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [rankshard]}
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance

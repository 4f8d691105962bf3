# For one cluster, scraped as the job `rankshard`. docs/operations.md says what to do for each.
groups:
  - name: rankshard
    rules:
      - alert: RankshardServerDown
        expr: up{job="rankshard"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: RankshardServerNotReady
        expr: max by (instance) (rankshard_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is not ready."}
      - alert: RankshardNoLeader
        expr: (sum(rankshard_leader) or vector(0)) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No coordinator leads.}
      - alert: RankshardLeaderChanges
        expr: sum(increase(rankshard_terms_total[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: The lead keeps changing hands.}
      - alert: RankshardCertificateExpiry
        expr: min by (link) (rankshard_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A {{ $labels.link }} certificate expires within a week."}
      - alert: RankshardLeaderTrouble
        expr: max(rankshard_leader_troubles) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Some of the leader's work keeps failing.}
      - alert: RankshardLedgerUnreachable
        expr: max(rankshard_catalog_age_seconds) > 10
        for: 1m
        labels: {severity: critical}
        annotations: {summary: A gateway cannot read the ledger.}
      - alert: RankshardStaleReads
        expr: max(rankshard_version_age_seconds) > 5
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Reads are over 5 s behind.}
      - alert: RankshardSlowPublishing
        expr: >-
          histogram_quantile(0.99,
            sum by (le) (rate(rankshard_event_to_publish_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Scores take over 2.5 s to be published.}
      - alert: RankshardSlowReads
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(rankshard_call_seconds_bucket{
            method=~"GetTop|GetRank|GetNeighbors|GetScoreRank|GetFriends|BatchGet.*"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Reads take over 100 ms at p99.}
      - alert: RankshardCallsFailing
        expr: >-
          sum(rate(rankshard_call_errors_total{
            protocol!="internal", code=~"INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
          / sum(rate(rankshard_call_seconds_count{protocol!="internal"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 1% of calls fail.}
      - alert: RankshardShedding
        expr: sum(rate(rankshard_call_errors_total{code="RESOURCE_EXHAUSTED"}[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Gateways are shedding calls.}
      - alert: RankshardPiecesLost
        expr: max(rankshard_pieces{health="lost"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: A piece has no replica.}
      - alert: RankshardPiecesDegraded
        expr: max(rankshard_pieces{health="degraded"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A piece has too few replicas.}
      - alert: RankshardBuildsFailing
        expr: sum(increase(rankshard_build_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Builds keep failing.}
      - alert: RankshardChecksumErrors
        expr: sum by (found_by) (increase(rankshard_checksum_errors_total[15m])) > 0
        labels: {severity: critical}
        annotations: {summary: "A checksum was wrong in {{ $labels.found_by }}."}
      - alert: RankshardShadowDifferences
        expr: sum(increase(rankshard_shadow_differences_total[15m])) > 0
        labels: {severity: critical}
        annotations: {summary: A rebuilt board differed from the live one.}
      - alert: RankshardCloseFailed
        expr: max(rankshard_failed_closes) > 0
        labels: {severity: critical}
        annotations: {summary: A season failed its closing checks.}
      - alert: RankshardHotBucket
        expr: >-
          max by (season) (rankshard_bucket_skew{of="changes"}) > 4
          and max by (season) (rankshard_bucket_changes_per_second) > 100000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "One bucket of {{ $labels.season }} takes much of its writes."}
      # 6 of the 7 GiB that k8s/base/shard.yaml allows. Change the two together.
      - alert: RankshardShardMemory
        expr: >-
          max by (instance) (process_resident_memory_bytes{job="rankshard"}) > 6 * 2^30
          and on (instance) rankshard_ready{role="shard"}
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is close to its memory limit."}

"""promtool runs each alert on a series that should fire it, and on one that should not."""

import re

import yaml

from harness.servers import find_program
from tests.k8s.prometheus import ALERTS, alert_rules
from tests.operations.support import K8S, render, run, workloads
from tests.support.clusters import ROOT

GIB = 2**30


def steady(value):
    return f"{value}+0x40"


def rising(per_minute):
    return f"0+{per_minute}x40"


def histogram(name, bound, labels=""):
    """A tenth of the observations are over the bound when bad, and one in a thousand when fine."""
    return {
        f'{name}_bucket{{{labels}le="{bound}"}}': (rising(900), rising(999)),
        f'{name}_bucket{{{labels}le="30.0"}}': (rising(1_000), rising(1_000)),
        f'{name}_bucket{{{labels}le="+Inf"}}': (rising(1_000), rising(1_000)),
    }


# For each alert: its series, with their values when bad and when fine, and the labels it gets.
CASES = {
    "ServerDown": (
        {'up{job="rankshard",instance="a"}': (steady(0), steady(1))},
        {"job": "rankshard", "instance": "a"},
    ),
    "ServerNotReady": (
        {'rankshard_ready{instance="a"}': (steady(0), steady(1))},
        {"instance": "a"},
    ),
    # With no coordinator to scrape, there is no series at all.
    "NoLeader": ({"rankshard_leader": ("_", steady(1))}, {}),
    "LeaderChanges": ({"rankshard_terms_total": (rising(1), "0+0x15 2+0x5")}, {}),
    "CertificateExpiry": (
        {
            'rankshard_certificate_expiry_timestamp_seconds{link="etcd"}': (
                steady(6 * 86_400),
                steady(8 * 86_400),
            )
        },
        {"link": "etcd"},
    ),
    "LeaderTrouble": ({"rankshard_leader_troubles": (steady(1), steady(0))}, {}),
    "LedgerUnreachable": ({"rankshard_catalog_age_seconds": (rising(60), steady(0.3))}, {}),
    "StaleReads": ({"rankshard_version_age_seconds": (steady(6), steady(4))}, {}),
    "SlowPublishing": (histogram("rankshard_event_to_publish_seconds", 2.5), {}),
    "SlowReads": (histogram("rankshard_call_seconds", 0.1, 'method="GetRank",'), {}),
    "CallsFailing": (
        {
            'rankshard_call_seconds_count{protocol="http"}': (rising(1_000), rising(1_000)),
            'rankshard_call_errors_total{protocol="http",code="UNAVAILABLE"}': (
                rising(20),
                rising(5),
            ),
            'rankshard_call_errors_total{protocol="http",code="NOT_FOUND"}': ("_", rising(500)),
        },
        {},
    ),
    "Shedding": (
        {'rankshard_call_errors_total{code="RESOURCE_EXHAUSTED"}': (rising(120), rising(6))},
        {},
    ),
    "PiecesLost": ({'rankshard_pieces{health="lost"}': (steady(1), steady(0))}, {}),
    # A repair that takes five minutes is no cause for alarm.
    "PiecesDegraded": ({'rankshard_pieces{health="degraded"}': (steady(1), "0+0x15 1+0x5")}, {}),
    "BuildsFailing": ({"rankshard_build_failures_total": (rising(1), "0+0x15 1+0x5")}, {}),
    "ChecksumErrors": (
        {'rankshard_checksum_errors_total{found_by="epoch"}': ("0+0x15 1+0x5", steady(1))},
        {"found_by": "epoch"},
    ),
    "ShadowDifferences": ({"rankshard_shadow_differences_total": ("0+0x15 3+0x5", steady(3))}, {}),
    "CloseFailed": ({"rankshard_failed_closes": (steady(1), steady(0))}, {}),
    "HotBucket": (
        {
            'rankshard_bucket_skew{season="s",of="changes"}': (steady(5), steady(5)),
            'rankshard_bucket_changes_per_second{season="s"}': (steady(150_000), steady(500)),
        },
        {"season": "s"},
    ),
    "ShardMemory": (
        {
            'process_resident_memory_bytes{job="rankshard",instance="a"}': (
                steady(7 * GIB),
                steady(4 * GIB),
            ),
            'rankshard_ready{role="shard",instance="a"}': (steady(1), steady(1)),
        },
        {"instance": "a"},
    ),
}


def promtool_test(rule, series, side, alerts):
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": pair[side]} for name, pair in series.items()],
        "alert_rule_test": [{"eval_time": "20m", "alertname": rule["alert"], "exp_alerts": alerts}],
    }


def firing(rule, labels):
    summary = re.sub(
        r"{{ \$labels\.(\w+) }}", lambda name: labels[name[1]], rule["annotations"]["summary"]
    )
    return {"exp_labels": labels | rule["labels"], "exp_annotations": {"summary": summary}}


def test_each_alert_fires_on_trouble_and_only_then(tmp_path):
    tests = []
    for name, rule in alert_rules().items():
        series, labels = CASES[name.removeprefix("Rankshard")]
        tests.append(promtool_test(rule, series, 0, [firing(rule, labels)]))
        tests.append(promtool_test(rule, series, 1, []))
    assert len(tests) == 2 * len(CASES)
    file = tmp_path / "tests.yaml"
    file.write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": tests}))
    run(find_program("promtool"), "test", "rules", file)


def test_the_memory_alert_says_what_it_does_and_fires_1_gib_below_the_limit():
    pod = workloads(render("production"))["rankshard-shard"]["spec"]["template"]["spec"]
    limit = int(pod["containers"][0]["resources"]["limits"]["memory"].removesuffix("Gi"))
    assert f"> {limit - 1} * 2^30" in alert_rules()["RankshardShardMemory"]["expr"]
    assert f"{limit - 1} of the {limit} GiB" in ALERTS.read_text()


def test_the_scrape_configuration_is_valid_apart_from_discovery(tmp_path):
    config = yaml.safe_load((K8S / "monitoring/prometheus.yaml").read_text())
    # conda-forge builds Prometheus without it.
    del config["scrape_configs"][0]["kubernetes_sd_configs"]
    config["rule_files"] = [str(K8S / "monitoring" / name) for name in config["rule_files"]]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    run(find_program("promtool"), "check", "config", tmp_path / "config.yaml")


def test_the_runbook_covers_every_alert():
    page = (ROOT / "docs/operations.md").read_text()
    assert set(re.findall(r"^\| `(Rankshard\w+)`", page, re.MULTILINE)) == set(alert_rules())

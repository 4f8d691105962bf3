from dataclasses import fields

import pytest

from harness.certificates import make_certificates
from rankshard import settings
from rankshard.errors import InvalidArgument
from rankshard.runtime.rpc.tls import cluster_certificates, public_certificates
from tests.support.clusters import ROOT

KINDS = {
    "gateway": settings.GatewaySettings,
    "coordinator": settings.CoordinatorSettings,
    "shard": settings.ShardSettings,
}
SECRET = "sixteen-characters"


@pytest.fixture(autouse=True)
def least_settings(monkeypatch):
    monkeypatch.setenv("RANKSHARD_CLUSTER_SECRET", SECRET)


def parse(role, line=""):
    return KINDS[role].parse(role, line.split())


def table(kind, parent=None):
    def row(option):
        default = "off" if option.default is False else option.default
        shown = f"{default:g}" if isinstance(default, float) else default
        names = f"`{settings.flag_name(option.name)}` | `{settings.variable_name(option.name)}`"
        return f"| {names} | {shown} | {option.metadata['description']} |"

    inherited = set(map(row, fields(parent))) if parent else set()
    rows = [line for line in map(row, fields(kind)) if line not in inherited]
    return "\n".join(["| Flag | Variable | Default | Meaning |", "|---|---|---|---|", *rows])


def reference():
    sections = {
        "Every server": table(settings.ServerSettings),
        "Gateways and coordinators": table(settings.LedgerUserSettings, settings.ServerSettings),
        "Gateways": table(settings.GatewaySettings, settings.LedgerUserSettings),
        "Coordinators": table(settings.CoordinatorSettings, settings.LedgerUserSettings),
        "Shards": table(settings.ShardSettings, settings.ServerSettings),
    }
    return "\n".join(f"## {title}\n\n{text}\n" for title, text in sections.items())


def test_the_reference_is_the_code():
    page = (ROOT / "docs/settings.md").read_text()
    assert page[page.index("## Every server") :] == reference(), reference()


def test_a_flag_beats_a_variable_which_beats_the_default(monkeypatch):
    assert parse("coordinator").replicas == 1
    monkeypatch.setenv("RANKSHARD_REPLICAS", "2")
    assert parse("coordinator").replicas == 2
    assert parse("coordinator", "--replicas 3").replicas == 3


@pytest.mark.parametrize("role", KINDS)
def test_no_number_or_switch_takes_nonsense(role, monkeypatch, capsys):
    nonsense = {int: ["-1", "many"], float: ["-1", "nan", "inf"], bool: ["perhaps"], str: []}
    for option in fields(KINDS[role]):
        for value in nonsense[option.type]:
            with monkeypatch.context() as patch, pytest.raises(SystemExit):
                patch.setenv(settings.variable_name(option.name), value)
                parse(role)
            assert settings.flag_name(option.name) in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(
    ("role", "line", "cause"),
    [
        ("gateway", "--host 0.0.0.0", "give --tls-cert, or --allow-plain-text"),
        ("shard", "--host 192.0.2.1", "give --cluster-cert, or --allow-plain-text"),
        ("coordinator", "--host ::", "give --cluster-cert, or --allow-plain-text"),
        ("shard", "--host 0.0.0.0 --allow-plain-text", "give --advertise-host"),
        ("gateway", "--tls-cert a.pem", "all of --tls-cert, --tls-key"),
        ("gateway", "--tls-cert absent --tls-key absent", "cannot read the file of --tls-cert"),
        ("shard", "--cluster-ca a.pem", "all of --cluster-ca, --cluster-cert, --cluster-key"),
        ("shard", "--cluster-secret short", "16 characters"),
        ("shard", "--cluster-secret sixteen-charactérs", "ASCII"),
        ("shard", "--metrics-address 7490", "HOST:PORT"),
        ("shard", "--min-history-seconds 400", "above --history-seconds"),
        ("coordinator", "--epoch-seconds 3", "at most 2.5"),
        ("coordinator", "--epoch-seconds 2 --lease-seconds 1", "below --epoch-seconds"),
        ("gateway", "--linger-seconds 5", "1.1 times --connection-seconds"),
        ("gateway", "--port 7480", "must differ"),
        ("gateway", "--max-request-megabytes 1", "at least 16"),
    ],
)
def test_a_mistake_is_named_at_start(role, line, cause, capsys):
    with pytest.raises(SystemExit):
        parse(role, line)
    assert cause in capsys.readouterr().err


def test_plain_text_beyond_loopback_can_be_asked_for():
    assert parse("gateway", "--host 0.0.0.0 --allow-plain-text").host == "0.0.0.0"


def test_a_key_of_another_certificate_is_refused(tmp_path):
    made = make_certificates(tmp_path)
    certificate, key = made.server_certificate, made.client_key
    with pytest.raises(InvalidArgument, match="its unencrypted key"):
        public_certificates(parse("gateway", f"--tls-cert {certificate} --tls-key {key}"))
    own = f"--cluster-cert {made.client_certificate} --cluster-key {key}"
    with pytest.raises(InvalidArgument, match="is not a PEM certificate"):
        cluster_certificates(parse("shard", f"{own} --cluster-ca {key}"))


def test_printed_settings_hold_no_secret():
    printed = repr(parse("gateway", "--ledger postgresql://user:hidden@localhost/db"))
    assert SECRET not in printed
    assert "hidden" not in printed


def test_a_flag_counts_once_and_a_stray_url_is_not_quoted_whole(capsys):
    for line, said in (("--port 1 --port 2", "given twice"), ("postgres://u:ter2@h/d", "://***@h")):
        with pytest.raises(SystemExit):
            parse("gateway", line)
        assert said in capsys.readouterr().err

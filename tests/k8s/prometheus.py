"""A real Prometheus, with the project's alert rules."""

import json
from urllib.parse import urlencode

import yaml

from harness.servers import HOST, Server, find_program
from tests.operations.support import K8S, answers, fetch

ALERTS = K8S / "monitoring/alerts.yaml"


def alert_rules():
    [group] = yaml.safe_load(ALERTS.read_text())["groups"]
    return {rule["alert"]: rule for rule in group["rules"]}


class Prometheus(Server):
    def __init__(self, folder, targets):
        super().__init__(folder)
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "rankshard", "static_configs": [{"targets": targets}]}],
        }
        (self.folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def query(self, expression):
        url = f"http://{HOST}:{self.port}/api/v1/query?{urlencode({'query': expression})}"
        status, text = fetch(url)
        assert status == 200, (expression, text)
        return json.loads(text)["data"]["result"]

    def value(self, expression):
        found = self.query(expression)
        return float(found[0]["value"][1]) if found else None

    def _command(self):
        files = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
        return [find_program("prometheus"), *files, f"--web.listen-address={HOST}:{self.port}"]

    def _answers(self):
        return answers(f"http://{HOST}:{self.port}/-/ready")

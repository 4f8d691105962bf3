"""Runs the manual's examples, and holds its tables and links to the code."""

import doctest
import os
import re
import shlex
import sys
from collections import Counter
from pathlib import Path

import pytest
import typer

from harness.servers import find_program
from rankshard import Client, errors
from rankshard.cli.main import app
from rankshard.v1.operations_pb2 import Role
from rankshard_gateway.access.policy import POLICIES
from rankshard_gateway.http.routes import ROUTES
from tests.product.support import run
from tests.support.clusters import ROOT

PAGES = {
    page: page.read_text()
    for pattern in ("*.md", "docs/*.md", "examples/*/*.md")
    for page in sorted(ROOT.glob(pattern))
}
# Their examples are long runs, or fragments of those harnesses, which have tests of their own.
NOT_RUN = {"chaos.md", "performance.md", "simulator.md"}
COMMAND = typer.main.get_command(app)
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A command, with its continuation lines, and then what it prints.
EXCHANGE = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def examples(page):
    return "".join(text for _, text in blocks(page, "sh", "console", "python"))


def blocks(page, *languages):
    return [block for block in BLOCK.findall(PAGES[page]) if block[0] in languages]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "console", "python") and page.name not in NOT_RUN],
    ids=lambda page: page.name,
)
def test_a_page_s_examples_do_what_it_says(page, client, tmp_path, monkeypatch):
    for series in list(client.list_series()):
        client.delete_series(series.series_id)
    for season in list(client.list_seasons()):
        client.delete_season(season.season_id)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for program in (find_program("curl"), find_program("grpcurl"), Path(sys.executable)):
        monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    names, flags = {}, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for language, text in blocks(page, "console", "python"):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            continue
        assert text.startswith("$ ")
        for command, shown in EXCHANGE.findall(text):
            said = run("bash", "-o", "pipefail", "-c", command)
            assert doctest.OutputChecker().check_output(shown, said, flags), f"{command}\n{said}"


def test_no_example_has_a_command_or_an_option_that_does_not_exist():
    scripts = "".join(text for page in PAGES for _, text in blocks(page, "sh"))
    lines = re.findall(r"(?:^|\| )rankshard ([^|>&;\n]*)", scripts, re.MULTILINE)
    assert lines
    for line in lines:
        words, command = shlex.split(line.removesuffix("\\"), comments=True), COMMAND
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


def test_a_reader_can_try_every_page_on_one_cluster():
    created = r'(?:season|series) create ([a-z0-9.-]+)|create_se[a-z]+\(\s*"([^"]+)'
    pages = Counter(
        name
        for page in PAGES
        if page.name != "testing.md"
        for name in {*map("".join, re.findall(created, examples(page)))}
    )
    # That one has the default rules everywhere, and creating it again succeeds.
    assert [name for name, count in pages.items() if count > 1] == ["weekly"]


def test_no_link_is_broken():
    broken = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_api_page_has_every_route_and_reason():
    text = PAGES[ROOT / "docs/api.md"]
    text = text.replace("{P}", "{S}/players/{player_id}").replace("{S}", "/v1/seasons/{season_id}")
    for route in ROUTES:
        role = Role.Name(POLICIES[route.method].role).removeprefix("ROLE_").lower()
        assert f"| `{route.method}` | `{route.verb} {route.path}` | {role} |" in text
    reasons = {kind.reason for kind in vars(errors).values() if hasattr(kind, "reason")}
    assert reasons - set(re.findall(r"`(\w+)`", text)) == set()


def test_every_command_and_client_call_is_on_its_page():
    commands = [
        f"{name} {inner}".strip()
        for name, command in COMMAND.commands.items()
        for inner in getattr(command, "commands", [""])
    ]
    calls = [name for name in vars(Client) if not name.startswith("_")]
    for page, names in {"commands.md": commands, "python.md": calls}.items():
        text = PAGES[ROOT / "docs" / page]
        assert [name for name in names if not re.search(rf"`{name}\b", text)] == []

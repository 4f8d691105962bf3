import secrets
from functools import partial

import pytest
from playwright.sync_api import sync_playwright

from harness.servers import PATIENCE, find_program
from tests.console.support import DESKTOP, Cluster, Tab
from tests.support.clusters import play


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def new_tab(browser, cluster):
    """Fails the test on a script error, a breach of the page's policy or an outside request."""
    origin, faults = cluster.variables["RANKSHARD_HTTP"], []

    def new_tab():
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Content Security" in note.text and faults.append(note))
        page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent))
        return Tab(page, cluster.variables["RANKSHARD_KEY"])

    with browser.new_context(base_url=origin, viewport=DESKTOP) as context:
        context.set_default_timeout(1000 * PATIENCE)
        yield new_tab
    assert faults == []


@pytest.fixture
def tab(new_tab):
    return new_tab()


@pytest.fixture
def write(client):
    """Returns once the scores are readable."""
    return partial(play, client)


@pytest.fixture
def unique():
    """For the id of a series, or of a player who is looked for in every season."""
    return f"u{secrets.token_hex(4)}"

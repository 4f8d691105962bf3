import secrets
from functools import partial

import pytest
from playwright.sync_api import sync_playwright

from harness.servers import find_program
from tests.console.support import Cluster, Window
from tests.support.clusters import play


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # With no graphics card, emulating one would only cost time.
        flags = ["--disable-gpu", "--disable-software-rasterizer"]
        browser = playwright.chromium.launch(executable_path=find_program("chromium"), args=flags)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def shared_tab(browser, cluster):
    with Window(browser, cluster) as window:
        yield window.new_tab()


@pytest.fixture
def tab(shared_tab):
    """Most tests share it, since loading the page takes longer than they do."""
    yield shared_tab
    shared_tab.tidy()
    shared_tab.window.check()


@pytest.fixture
def new_tab(browser, cluster):
    with Window(browser, cluster) as window:
        yield window.new_tab
    window.check()


@pytest.fixture
def write(client):
    """Returns once the scores are readable."""
    return partial(play, client)


@pytest.fixture
def unique():
    """For the id of a series, or of a player who is looked for in every season."""
    return f"u{secrets.token_hex(4)}"

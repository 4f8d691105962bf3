"""A cluster that a test can hold up, and an operator at a browser tab."""

import signal
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from harness.servers import PATIENCE, wait_until
from rankshard.cli.local.cluster import LocalCluster
from tests.support.clusters import QUICK

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 800}

# Returns once the console has heard of it.
_GO_TO = """(hash) => new Promise((resolve) => {
    addEventListener("hashchange", () => resolve(), { once: true });
    if (location.hash.slice(1) === hash) resolve();
    location.hash = hash;
})"""

expect.set_options(timeout=1000 * PATIENCE)


class Cluster(LocalCluster):
    def __init__(self, folder):
        self._hold = folder / "hold-closes"
        # Small pieces, so that a season of 800 players has several buckets.
        settings = {"RANKSHARD_MIN_PIECE_MEMBERS": "200", "HOLD_CLOSES": str(self._hold)}
        super().__init__(folder / "data", environment=QUICK | settings)

    def _plan(self):
        super()._plan()
        command = self.servers["coordinator-0"].command
        command[command.index("-m")] = str(Path(__file__).with_name("slow_closes.py"))

    @contextmanager
    def closes_held(self):
        self._hold.touch()
        try:
            yield
        finally:
            self._hold.unlink()

    @contextmanager
    def gateway_hung(self):
        """Its connections stay open, and what is sent to them is read afterwards."""
        self.servers["gateway-0"].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.servers["gateway-0"].send_signal(signal.SIGCONT)

    @contextmanager
    def stopped(self, name):
        self.servers[name].stop()
        try:
            yield
        finally:
            self.servers[name].start()


class Window:
    """Its tabs share their connections."""

    def __init__(self, browser, cluster):
        self._origin = cluster.variables["RANKSHARD_HTTP"]
        self.key = cluster.variables["RANKSHARD_KEY"]
        self._context = browser.new_context(base_url=self._origin, viewport=DESKTOP)
        self._context.set_default_timeout(1000 * PATIENCE)
        self._faults = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._context.close()

    def new_tab(self):
        page, note = self._context.new_page(), self._faults.append
        page.on("pageerror", lambda error: note(error))
        page.on("console", lambda line: "Content Security" in line.text and note(line))
        page.on("request", lambda sent: sent.url.startswith(self._origin) or note(sent))
        return Tab(page, self)

    def check(self):
        """Fails on a script error, a breach of the page's policy or an outside request."""
        faults, self._faults[:] = list(self._faults), []
        assert faults == []


class Tab:
    """`tab("#board")` is a locator."""

    def __init__(self, page, window):
        self.page, self.window = page, window
        self.requests, self.unanswered = [], set()
        page.on("request", lambda sent: (self.requests.append(sent), self.unanswered.add(sent)))
        for ending in ("requestfinished", "requestfailed"):
            page.on(ending, lambda sent: self.unanswered.discard(sent))

    def __call__(self, selector):
        return self.page.locator(selector)

    def open(self, **place):
        """Signs in too, unless the tab has a page already."""
        if self.page.url == "about:blank":
            self.page.goto(f"/internal/console/#{urlencode(place | {'key': self.window.key})}")
        else:
            self.page.evaluate(_GO_TO, urlencode(place))
        expect(self("#health")).to_be_visible()

    def tidy(self):
        self.page.unroute_all()
        self.page.set_viewport_size(DESKTOP)
        self.page.keyboard.press("Escape")
        self.page.evaluate("document.querySelector('#report button')?.click()")
        self.open(page="players")
        self.requests.clear()

    def sign_in(self, key):
        self.fill({"Admin key": key})
        self.click("Sign in")

    def button(self, name):
        """The dialog's, while one is open."""
        return self("dialog[open], body:not(:has(dialog[open]))").get_by_role(
            "button", name=name, exact=True
        )

    def click(self, name):
        self.button(name).click()

    def follow(self, text, within="body"):
        self(within).get_by_role("link", name=text, exact=True).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, values):
        for label, value in values.items():
            self.field(label).fill(value)

    def find(self, player):
        self.fill({"Player id": player})
        self.click("Find")
        expect(self(":is(#player, #profile) h2")).to_contain_text(player.strip())

    def begin(self, verb, **values):
        self.click(verb)
        self.fill({"Reason": "a reason"} | values)

    def confirm(self):
        self("dialog .primary").click()

    def act(self, verb, **values):
        self.begin(verb, **values)
        self.confirm()
        expect(self("dialog")).to_be_hidden()

    def players(self, table="board"):
        return self(f"#{table} td.main a")

    def wait_until(self, condition, what):
        """Playwright hears of requests only while it is being called."""
        return wait_until(lambda: self.page.evaluate("true") and condition(), what)

    def calls(self, part):
        return [sent for sent in self.requests if part in sent.url]

    def hurry(self):
        """Cuts the pause before the next poll short, as coming back to a tab does."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def focused(self):
        return self(":focus")

    def tabs_to(self, label):
        """How many presses of Tab it takes."""
        for presses in range(1, 30):
            self.page.keyboard.press("Tab")
            if self.focused().get_attribute("aria-label") == label:
                return presses
        raise AssertionError(f"the keyboard does not reach {label}")

    def overflowing(self):
        """The texts that reach past the side of the screen."""
        return self.page.evaluate(
            """[...document.querySelectorAll("body *")]
                .filter((node) => node.getBoundingClientRect().right > innerWidth + 1)
                .map((node) => node.textContent)"""
        )

    def buckets(self):
        """Each one's tip, and where it begins as a share of the chart's width."""
        return self(".bucket").evaluate_all(
            """(boxes) => boxes.map((box) => {
                const whole = box.ownerSVGElement.getBoundingClientRect();
                return [box.textContent, (box.getBoundingClientRect().x - whole.x) / whole.width];
            })"""
        )

    def compute(self, module, function, calls):
        """What a function of the console gives for each list of arguments, or "refused"."""
        return self.page.evaluate(
            """async ([module, name, calls]) => {
                const run = (await import(`/internal/console/${module}`))[name];
                return calls.map((given) => {
                    try {
                        return run(...given);
                    } catch (error) {
                        return error instanceof RangeError ? "refused" : String(error);
                    }
                });
            }""",
            [module, function, [list(given) for given in calls]],
        )

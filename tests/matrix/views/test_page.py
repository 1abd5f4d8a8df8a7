"""The page, in a real Chromium."""

import functools
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from flinkenv_core.facts import pickles
from flinkenv_matrix.advice.selection import select
from flinkenv_matrix.model import store
from flinkenv_matrix.upkeep import publish
from flinkenv_matrix.views import pins
from flinkenv_matrix.views.page import as_html
from samples import chromium, made_up
from samples.made_up import FLINK, HOSTILE, NEWER_FLINK

TARGET = f"#flink={FLINK}&python=3.11"
VIEWS = [f"{TARGET}&pandas=3.0&pyarrow=14", "#view=overview", "#view=hazards"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not chromium.executable() and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    with chromium.browser() as launched:
        yield launched


@pytest.fixture(scope="module")
def shared_tab(browser):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    tab, problems = context.new_page(), []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda message: problems.append(message.text))
    return tab, problems


@pytest.fixture
def show(shared_tab, tmp_path):
    """Opens results from a file. Any error in the page, or any blocked request, fails the test."""
    tab, problems = shared_tab
    problems.clear()
    tab.set_viewport_size({"width": 1280, "height": 900})
    tab.emulate_media(color_scheme="light")

    def open_page(address="", cells=None):
        path = tmp_path / "table.html"
        path.write_text(as_html(select(made_up.table() if cells is None else cells)))
        tab.goto("about:blank")
        tab.goto(path.as_uri() + address)
        return tab

    yield open_page
    assert problems == []


def test_a_python_that_was_not_probed_says_where_the_hazards_were(show):
    expect(show(TARGET).locator(".recommended")).to_contain_text("without an error, even here.")
    card = show(f"#flink={FLINK}&python=3.10").locator(".recommended")
    expect(card).to_contain_text("1 value hazard")
    expect(card).to_contain_text("probed on Python 3.11, and not on this one")
    card = show(TARGET, [made_up.result()]).locator(".recommended")
    expect(card).to_contain_text("were not probed on this release")


def square(tab, pandas, pyarrow):
    return tab.locator(f'a[aria-label^="pandas {pandas}, pyarrow {pyarrow}:"]')


def test_the_recommended_pins_stand_first_with_a_command_to_copy(show):
    tab = show(TARGET)
    card = tab.locator(".recommended")
    assert card.bounding_box()["y"] < tab.locator(".heat").bounding_box()["y"]
    expect(card).to_contain_text("A plain pip install does not work. No setuptools.")
    expect(card).to_contain_text("Not on Java 21. Java is at fault.")
    card.get_by_role("button", name="Copy: Install").click()
    expect(card.get_by_text("Copied")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()") == (
        f"pip install apache-flink=={FLINK} pandas==2.2.3 pyarrow==11.0.0 numpy==1.24.4"
        f" setuptools==81.0.0 pyarrow-hotfix && {pickles.ACTIVATE_HOTFIX}"
    )
    with tab.expect_download() as download:
        card.get_by_text("Download the constraints").click()
    assert download.value.suggested_filename == f"flink-{FLINK}-py3.11.txt"
    assert download.value.path().read_text() == pins.constraints(made_up.result())


def test_each_state_has_its_own_sign_and_name(show):
    tab = show(TARGET)
    seen = {
        pair: (square(tab, *pair).text_content(), square(tab, *pair).get_attribute("aria-label"))
        for pair in [(a, b) for a in ("1.5", "3.0") for b in ("10", "11", "14", "20")]
    }
    assert {pair: (sign, label.split(": ")[1]) for pair, (sign, label) in seen.items()} == {
        ("1.5", "10"): ("!", "declared but broken"),
        ("1.5", "11"): ("✓", "works"),
        ("1.5", "14"): ("+", "undeclared but working"),
        ("1.5", "20"): ("·", "untested"),
        ("3.0", "10"): ("∅", "does not install"),
        **{("3.0", pyarrow): ("✕", "fails") for pyarrow in ("11", "14", "20")},
    }


def test_a_cell_opens_its_cause_fix_probes_evidence_and_command(show):
    tab = show(TARGET)
    square(tab, "1.5", "10").click()
    for text in [
        "declared but broken",
        "pandas 1.5.3 is at fault.",
        "Use another pandas.",
        "Probes: 1 fails",
        "Boom",
        "lock1",
        f"flinkenv test --flink {FLINK} --python 3.11 --pandas 1.5.3 --pyarrow 10.0.1",
    ]:
        expect(tab.locator("#detail")).to_contain_text(text)


def test_a_failing_run_is_not_lost_behind_a_working_one_of_the_same_pair(show):
    tab = show(f"{TARGET}&pandas=2.2&pyarrow=14")
    expect(square(tab, "2.2", "14")).to_have_text("+*")
    expect(tab.locator("#detail")).to_contain_text("apache-beam 2.48.0 declares pyarrow")
    tab.locator("#detail").get_by_role("link", name="numpy 2.1.3").click()
    expect(tab.locator("#detail")).to_contain_text("numpy is at fault.")


def test_an_untested_pair_has_neighbours_and_a_command(show):
    detail = show(f"{TARGET}&pandas=1.5&pyarrow=20").locator("#detail")
    expect(detail.locator("h2")).to_contain_text("untested")
    expect(detail).to_contain_text(f"--flink {FLINK} --python 3.11 --pandas 1.5 --pyarrow 20")
    expect(detail.get_by_role("link", name="pandas 1.5.3, pyarrow 14.0.2")).to_be_visible()


def test_the_selection_lives_in_the_address(show):
    tab = show()
    expect(tab.locator(".recommended h2")).to_contain_text(f"Flink {NEWER_FLINK} on Python 3.12")
    tab.get_by_role("link", name=f"Flink {FLINK}").click()
    square(tab, "3.0", "14").click()
    assert tab.url.endswith(f"{TARGET}&pandas=3.0&pyarrow=14")
    tab.reload()
    expect(tab.locator("#detail")).to_contain_text("pandas 3.0.1 is at fault.")
    tab.go_back()
    expect(tab.locator("#detail")).to_contain_text("Recommended.")


@pytest.mark.parametrize(
    "address", ["#flink=9.9", f"#flink={FLINK}&python=3.6", f"{TARGET}&pandas=<b>&pyarrow=%"]
)
def test_a_link_to_something_untested_says_so(show, address):
    expect(show(address).get_by_role("alert")).to_contain_text("no result for what the link names")


def test_the_keyboard_reaches_and_opens_any_cell(show):
    tab = show(TARGET)
    for _ in range(30):
        tab.keyboard.press("Tab")
        if tab.locator(".square:focus").count():
            break
    expect(square(tab, "2.2", "11")).to_be_focused()
    for key in ("ArrowRight", "ArrowRight", "ArrowUp", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("#detail")).to_contain_text("pandas 3.0.1 is at fault.")
    expect(square(tab, "3.0", "14")).to_be_focused()
    tab.keyboard.press("Tab")
    expect(tab.locator("#detail button").first).to_be_focused()


def test_the_overview_leads_to_the_cell_of_a_java(show):
    tab = show("#view=overview")
    expect(tab.get_by_label(f"Flink {FLINK}, Python 3.10, Java 21: untested")).to_be_visible()
    tab.get_by_label(f"Flink {FLINK}, Python 3.11, Java 21: declared but broken").click()
    expect(tab.locator("#detail")).to_contain_text("Java is at fault.")


def test_a_hazard_shows_where_it_bites_and_where_its_workaround_was_seen_to_work(show):
    tab = show("#view=hazards")
    unit = tab.locator(".hazard", has_text="The unit of TIMESTAMP(3)")
    expect(unit.locator(".square")).to_have_text([f"✓ {FLINK}", f"≠ {NEWER_FLINK}"])
    expect(unit).to_contain_text("Shown to work in 1 of 1 affected run.")
    nan = tab.locator(".hazard", has_text="DOUBLE NaN")
    expect(nan).to_contain_text(f"1 of 2 affected runs; not on Flink {NEWER_FLINK}.")


def test_text_from_results_stays_text(show):
    tab = show(f"{TARGET}&pandas=2.1&pyarrow=11", [*made_up.table(), made_up.hostile()])
    assert tab.locator("#detail .log").text_content() == HOSTILE
    assert tab.locator("#detail dd", has_text="calc").first.text_content() == HOSTILE
    assert tab.locator("img, a[href^=javascript]").count() == 0
    assert tab.title() != "ran"


def test_an_empty_table_says_so(show):
    expect(show(cells=[]).locator("main")).to_contain_text("Nothing that was selected")


def test_the_published_table_fits_a_phone(show):
    tab = show(cells=store.published())
    tab.set_viewport_size({"width": 340, "height": 700})
    for address in [chromium.PICTURED, "#flink=1.17", "#view=overview", "#view=hazards"]:
        tab.evaluate("a => new Promise(r => { onhashchange = r; location.hash = a })", address)
        assert tab.locator(".square").count() > 0
        assert tab.evaluate("document.documentElement.scrollWidth") <= 340, address


WORST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (e) => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  return Math.min(...[...document.body.querySelectorAll("*")].map((e) => {
    const ratio = light(getComputedStyle(e).color) / light(behind(e));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.mark.parametrize("address", VIEWS)
def test_text_has_enough_contrast_in_light_and_in_dark(show, address):
    tab, backgrounds = show(address), set()
    for scheme in ("light", "dark"):
        tab.emulate_media(color_scheme=scheme)
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert tab.evaluate(WORST_CONTRAST) >= 4.5
    assert len(backgrounds) == 2


def test_the_served_site_installs_from_its_own_constraints(show, folder, tmp_path):
    publish.write_site(tmp_path / "site", folder)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        tab, site = show(), f"http://127.0.0.1:{server.server_port}/"
        tab.goto(site + TARGET)
        url = f"{site}constraints/flink-{FLINK}-py3.11.txt"
        expect(tab.locator(".recommended")).to_contain_text(f"setuptools -c '{url}'")
        assert "pyarrow==11.0.0" in tab.request.get(url).text()
        for name in ("JSON", "CSV"):
            assert tab.request.get(site + tab.get_by_text(name).get_attribute("href")).ok
        server.shutdown()

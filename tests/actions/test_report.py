"""The reports in a real browser."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tsum_spark import generalize, load, summarize
from tsum_spark.analyses.watch.cause_tracking import track_causes
from tsum_spark.analyses.watch.incidents import derive_incidents
from tsum_spark.analyses.watch.index_page import render_index_page
from tsum_spark.results.index import CauseOccurrence, IndexEntry

SCRIPT = "<script>document.title='run'</script>"
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture(scope="module")
def pages(case, tmp_path_factory):
    table = pd.DataFrame({SCRIPT: [case.hostile, "b"] * 40 + [case.hostile] * 80, "os": ["x", "y"] * 40 + ["x"] * 80})
    generalization = generalize(table, {SCRIPT: None, "os": None})
    saved = tmp_path_factory.mktemp("generalization")
    generalization.export(saved)
    assert load(saved) == generalization
    sighting = CauseOccurrence("key", case.result.patterns[1].conditions, 300, material=True, alarm=True)
    entries = [
        IndexEntry("directory", "", "2026-03-10 14:00", "2026-03-10 15:00", "spike", case.hostile, 900, (sighting,))
    ]
    return {
        "explain": replace(case.full, warnings=(case.hostile,)).to_html(),
        "summarize": summarize(table).with_evidence(table).to_html(),
        "generalize": (saved / "report.html").read_text(),
        "index": render_index_page(entries, track_causes(entries), derive_incidents(entries), []),
        # A notebook has no policy of ours to fall back on.
        "notebook": '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">' + case.full._repr_html_(),
    }


@pytest.mark.parametrize("name", ["explain", "summarize", "generalize", "index", "notebook"])
def test_a_report_loads_nothing_shows_markup_as_text_and_fits_a_phone(browser, pages, tmp_path, name):
    file = tmp_path / "report.html"
    file.write_text(pages[name])
    page = browser.new_page(viewport={"width": 375, "height": 700}, offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.message))
    page.goto(file.as_uri())

    assert (requests, complaints) == ([file.as_uri()], [])
    assert page.locator("script, img").count() == 0
    assert SCRIPT in page.inner_text("body")
    assert "\x1b" not in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.close()


def test_one_click_selects_sql_that_runs(browser, pages, case):
    page = browser.new_page(offline=True)
    page.set_content(pages["explain"])
    page.locator("summary.row").nth(1).click()
    page.locator("pre.sql").nth(1).click()
    assert case.frames[0].where(page.evaluate("getSelection().toString()")).count() == 300
    page.close()

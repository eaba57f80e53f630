"""The page of a TFLite model."""

from page_programs import ROOT
from playwright.sync_api import expect


def test_the_stretches_are_open_and_are_those_of_the_text(explain):
    page = explain(ROOT / "tests/programs/edge/float_island.tflite", "--chip", "edge")
    rows = page.locator("details", has_text="Stretches and crossings").locator("tbody tr")
    expect(rows.last).to_be_visible()
    in_text = page.text.split("\n\n")[1].splitlines()[2:]
    assert [row.split() for row in rows.all_inner_texts()] == [row.split() for row in in_text]
    expect(page.locator("#step")).to_contain_text("transfer_us=100")
    expect(page.locator("#advice")).to_be_hidden()

"""The first screen, which says what the text says."""

import re

import pytest
from page_programs import EXAMPLE, ROOT, loops
from playwright.sync_api import expect

FIGURE = re.compile(r"\d[\d.]*(?: [KMGT]iB| B\b| [mµn]?s\b|%)")
TOO_LARGE = (loops("tensor<65536x65536xf32>", (3, "%y = stablehlo.tanh %x : $T")),)


def words(text):
    return " ".join(text.replace("`", "").split())


@pytest.mark.parametrize(("program", "verdict"), [(EXAMPLE, "fits"), (TOO_LARGE, "does not fit")])
def test_the_answers_are_in_view_and_are_those_of_the_text(explain, program, verdict):
    page = explain(*program)
    for question in ["Does it fit?", "How long is a step", "What should I change?"]:
        expect(page.locator("section", has_text=question)).to_be_in_viewport(ratio=1)
    expect(page.locator(".verdict")).to_have_text(verdict)
    summary, advice = page.text.split("\n\n")[:2]
    shown = words(page.locator("#answers").inner_text())
    assert set(FIGURE.findall(summary)) <= set(FIGURE.findall(shown))
    expect(page.locator("#advice .effect").first).to_contain_text("→")
    for sentence in advice.splitlines()[1:]:
        assert words(re.sub(r"^ *\d\. ", "", sentence)) in shown


def test_without_advice_the_page_says_what_the_text_does(explain):
    page = explain(loops("tensor<8xf32>", (3, "%y = stablehlo.tanh %x : $T")))
    sentence = "tandem has found no change that saves time or memory."
    assert sentence in page.text
    expect(page.locator("#advice")).to_contain_text(sentence)


def test_the_bar_of_the_step_has_the_shares_of_its_rows(explain):
    page = explain(*EXAMPLE)
    whole = page.locator("#step .meter").bounding_box()["width"]
    painted = [100 * part.bounding_box()["width"] / whole for part in page.locator("#step .meter i").all()]
    stated = [float(share.rstrip("%")) for share in page.locator(".share b").all_inner_texts()]
    assert len(painted) >= 2 and painted == pytest.approx(stated, abs=0.51)


def test_rows_quote_the_python_line_and_details_are_folded(explain):
    page = explain(*EXAMPLE)
    row = page.locator("#tables-by-line tbody tr").first
    expect(row).to_be_visible()
    expect(row).to_contain_text("waiting for the host")
    number = int(row.locator("[data-title=line]").inner_text().removeprefix("examples/train.py:"))
    source = (ROOT / "examples/train.py").read_text().splitlines()[number - 1]
    assert row.locator("[data-title=code]").inner_text().rstrip("…") in source

    fold = page.locator("details", has_text="Assumptions")
    expect(fold.locator("table")).to_be_hidden()
    fold.locator("summary").press("Enter")
    expect(fold.locator("table")).to_be_visible()


def test_a_loop_that_never_ran_is_a_warning(explain):
    page = explain(ROOT / "examples/train.mlir")
    expect(page.locator(".warning")).to_be_in_viewport()
    assert words(page.locator(".warning").inner_text()).removeprefix("Warning: ") in words(page.text)
    expect(page.locator("#step .headline")).to_contain_text("more than")
    expect(page.locator(".share")).to_have_count(0)

"""The page that `tandem explain --html` writes, in headless Chromium. Needs playwright, and chromium on PATH.

TANDEM names the command (default: target/release/tandem). With TANDEM_CORPUS, cases of that corpus are opened too.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[2]
TANDEM = os.environ.get("TANDEM", ROOT / "target/release/tandem")
CORPUS = os.environ.get("TANDEM_CORPUS")
QUIET = "--disable-gpu --disable-quic --no-first-run"
OFFLINE = "--disable-background-networking --disable-component-update --disable-sync"
ON_HOST = '{mhlo.frontend_attributes = {_xla_compute_type = "host"}}'
needs_corpus = pytest.mark.skipif(not CORPUS, reason="TANDEM_CORPUS is not set")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=f"{QUIET} {OFFLINE}".split())


@pytest.fixture
def explain(browser, tmp_path):
    """Opens the page for a program, and afterwards requires that it logged nothing and fetched nothing."""
    page, problems, file = browser.new_page(), [], tmp_path / "page.html"
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url == file.as_uri() or problems.append(request.url))

    def open_page(program, *flags):
        if isinstance(program, str):
            (tmp_path / "program.mlir").write_text(program)
            program = tmp_path / "program.mlir"
        subprocess.run([TANDEM, "explain", program, "--html", file, *flags], check=True, stdout=subprocess.DEVNULL)
        assert file.stat().st_size < 3 << 20
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert not problems


def chain(count, attributes=lambda at: ""):
    ops = [f"%{at + 1} = stablehlo.tanh %{at} {attributes(at)} : tensor<4xf32>" for at in range(count)]
    return "\n".join(
        ["func.func @main(%0: tensor<4xf32>) -> tensor<4xf32> {", *ops, f"return %{count} : tensor<4xf32>", "}"]
    )


def follow(page, row):
    """Goes from a row of the table of keys to the key's send, and from there to its receive."""
    key, receiver = row.locator("td").all_inner_texts()[:2]
    row.click()
    send = page.locator(".line.target")
    expect(send).to_contain_text(f"send {key}")
    send.click()
    receive = page.locator(f".line.target.{receiver}")
    expect(receive).to_contain_text(f"recv {key}")
    expect(receive).to_be_in_viewport()
    ends = [it.bounding_box() for it in (page.locator(".line.send.chosen"), page.locator("#arrows .chosen"), receive)]
    middles = [box["y"] + box["height"] / 2 for box in ends]
    assert max(middles) - min(middles) < 2, "the arrow joins the two"


def test_each_key_of_the_example_can_be_followed(explain):
    page = explain(ROOT / "examples/train.mlir", "--inputs", ROOT / "examples/train.npz")
    assert page.locator("tr.key").count() >= 2
    for row in page.locator("tr.key").all():
        follow(page, row)


@needs_corpus
def test_nested_epochs(explain):
    case = Path(CORPUS) / "jax/host_nested_epochs"
    page = explain(case / "program.mlir", "--inputs", case / "inputs.npz")
    follow(page, page.locator("tr.key").first)
    follow(page, page.locator("tr.key").last)


@needs_corpus
def test_each_host_op_has_its_python_line(explain):
    page = explain(Path(CORPUS) / "jax/printed_with_locations/program.mlir")
    lines = page.locator("section", has=page.get_by_role("heading", name="Host ops")).locator("td:last-child")
    assert lines.count() and all(re.match(r"printing\.py:\d+", line) for line in lines.all_inner_texts())


def test_ten_thousand_ops(explain):
    page = explain(chain(10_000, lambda at: ON_HOST if at % 20 == 10 else ""))
    page.get_by_label("Filter Keys").fill("channel_480_")
    follow(page, page.locator("tr.key").last)
    page.get_by_role("button", name="Unfold all").click()
    page.get_by_label("Find an op or a line").fill("program.mlir:9995")
    expect(page.locator(".line.found")).to_be_in_viewport()
    assert page.locator("*").count() < 3000


def test_a_million_iterations(explain):
    page = explain(ROOT / "tests/programs/exchange.mlir", "--inputs", "random", "--arg", "steps=1000000")
    expect(page.locator("#cards")).to_contain_text("1000000")
    expect(page.locator("#extent")).to_contain_text("The first")
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    page.locator("#timeline").hover(position={"x": 400, "y": 34})
    expect(page.locator("#tip")).to_contain_text("the device waits for host_compute_channel_0_retvals")
    page.get_by_role("button", name="All", exact=True).click()


def test_program_text_stays_text(explain):
    name = "</script><img src=x onerror=console.log(1)><!--.py"
    page = explain(
        chain(3, lambda at: ON_HOST if at == 1 else "").replace(
            " : tensor<4xf32>\n%", f' : tensor<4xf32> loc("{name}":7:1)\n%'
        )
    )
    expect(page.locator("#tables")).to_contain_text(f"{name}:7")
    assert page.locator("img").count() == 0

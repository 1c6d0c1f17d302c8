"""The report and JupyterLab, as a reader meets them in Chromium."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import nbformat
import pytest
import requests
from conftest import ROOT
from playwright.sync_api import expect, sync_playwright


@pytest.fixture
def tab():
    names = "chromium", "chromium-browser", "google-chrome"
    browser_path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not browser_path:
        pytest.skip("no Chromium on PATH; CHROMIUM can name one")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path)
        yield browser.new_page(viewport={"width": 1300, "height": 1000})
        browser.close()


def test_the_report_is_whole_without_a_network(tab, simulated_run):
    asked = []
    tab.context.set_offline(True)
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto((simulated_run[0] / "report/index.html").as_uri())
    assert all(url.startswith(("file:", "data:")) for url in asked)
    first = tab.locator("section").first
    expect(first).to_contain_text("These results are simulated")
    expect(first).to_contain_text("This was a quick run")
    expect(first.locator("tr")).to_have_count(13)
    pictures = tab.eval_on_selector_all(
        "img", "all => all.map(i => [i.naturalWidth, i.alt.length])"
    )
    assert len(pictures) == len(list(simulated_run[0].glob("figures/*.png")))
    assert all(width > 500 and alt > 20 for width, alt in pictures)
    assert tab.locator("math mfrac").first.bounding_box()["height"] > 20
    prose = "".join(tab.locator(".text_cell_render p").all_inner_texts())
    assert "$" not in prose
    assert "\\" not in prose
    links = tab.eval_on_selector_all("a[href]", "all => all.map(a => a.getAttribute('href'))")
    assert all(tab.locator(f"[id='{link[1:]}']").count() == 1 for link in set(links))
    tab.locator("nav").get_by_text("07 Abnormal rows").click()
    expect(tab.get_by_role("heading", name="07 Abnormal rows")).to_be_in_viewport()


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "notebooks").mkdir()
    for name in "notebooks/04_robust_ot.ipynb", "notebooks/04_robust_ot.py", "run_all.sh":
        shutil.copy(ROOT / name, tmp_path / name)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex(8)
    command = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
        f"--port={port}", f"--IdentityProvider.token={token}", "--expose-app-in-browser",
        "--LabApp.news_url=None", "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]  # fmt: skip
    homes = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"], str(tmp_path / "home"))
    homes["GENROTDA_ROOT"] = str(tmp_path)
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | homes) as server:
        for _ in range(120):
            with suppress(requests.ConnectionError):
                requests.get(f"http://127.0.0.1:{port}/api", timeout=30)
                break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/lab/tree/notebooks/04_robust_ot.ipynb?token={token}"
        server.terminate()


def open_notebook(tab, address):
    tab.goto(address)
    expect(tab.get_by_text("| Idle")).to_be_visible(timeout=120_000)


def scroll_to_the_sliders(tab):
    """JupyterLab draws only the cells in view, and they grow as it does. So scroll until there."""
    tab.wait_for_function(
        """() => {
            if (document.querySelector('.vega-embed input[type=range]')) return true;
            const notebook = jupyterapp.shell.currentWidget.content;
            const isSliders = cell => cell.model.sharedModel.source.includes('chart=sliders');
            notebook.scrollToItem(notebook.widgets.findIndex(isSliders), 'start').catch(() => {});
        }""",
        polling=1000,
        timeout=90_000,
    )


def move_the_first_slider(tab):
    scroll_to_the_sliders(tab)
    picture = tab.locator(".vega-embed canvas")
    before = picture.evaluate("canvas => canvas.toDataURL()")
    tab.locator(".vega-embed input[type=range]").first.click(position={"x": 5, "y": 8})
    tab.wait_for_function(
        "before => document.querySelector('.vega-embed canvas').toDataURL() != before", arg=before
    )


def test_step_through_a_notebook_in_jupyterlab(lab, tab, tmp_path):
    source, executed = (tmp_path / f"notebooks/04_robust_ot.{kind}" for kind in ("py", "ipynb"))
    text, cells = source.read_text(), nbformat.read(executed, 4).cells
    os.utime(source, (0, 0))  # as after a git restore of the .ipynb alone
    open_notebook(tab, lab)
    tab.evaluate("jupyterapp.shell.currentWidget.context.save()")
    assert source.read_text() == text
    assert nbformat.read(executed, 4).cells == cells

    tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    assert (tmp_path / "runs/interactive-simulated/figures/tables/transport_agreement.csv").exists()
    tab.evaluate("jupyterapp.shell.currentWidget.context.save()")
    assert source.read_text() == text
    tab.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    open_notebook(tab, lab)
    move_the_first_slider(tab)
    tab.screenshot(path=tmp_path / "lab.png")

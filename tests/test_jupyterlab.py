"""JupyterLab, as a reader meets it in Chromium."""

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
from playwright.sync_api import expect


@pytest.fixture
def tab(browser):
    return browser.new_page(viewport={"width": 1300, "height": 1000})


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


@pytest.mark.slow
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

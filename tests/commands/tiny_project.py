"""A checkout whose two notebooks import nothing, so that they run at once."""

import os
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

import jupytext
import nbformat
from conftest import ROOT

from genrotda.commands import load
from genrotda.commands.notebooks import source_hash
from genrotda.data.simulate import write_simulated_month

NOTEBOOK = """# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # NAME

# %% tags=["parameters"]
# Put your own values here.
seeds: int = 10  # how often the samples are drawn

# %%
from pathlib import Path


def save(name, text):
    Path(out, name).parent.mkdir(parents=True, exist_ok=True)
    Path(out, name).write_text(text)


# %%
save("figures/NAME_plot.png", "a plot")
save("figures/tables/NAME.csv", f"method,seeds\\nmine,{seeds}\\n")
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Project:
    def __init__(self, root, names=("01_a", "02_b")):
        self.root, self.executed = root, []
        for name in names:
            self.write_notebook(name)
        shutil.copy(ROOT / "run_all.sh", root)

    def write_notebook(self, name, last_cell="", first_cell=""):
        text = NOTEBOOK.replace("NAME", name).replace("are drawn\n", f"are drawn\n{first_cell}")
        ending = f"\n# %%\n{last_cell}\n" if last_cell else ""
        write(self.root / f"notebooks/{name}.py", text + ending)

    def add_months(self, *months, folder="data", seed=0):
        for month in months:  # renamed, to pass for real files
            archive = write_simulated_month(self.root / folder, month, 3, 900, seed)
            archive.rename(archive.with_name(f"JC-{month.replace('-', '')}-citibike-tripdata.zip"))

    def files(self, folder=""):
        paths = (self.root / folder).rglob("*")
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def command(self, *words, kernels=False):
        """In this process. Stand-ins do the work of Sphinx and, unless asked for, of kernels."""
        with chdir(self.root), patch.dict(os.environ, GENROTDA_ROOT=str(self.root)):
            command = load(list(map(str, words)))
            with patch("genrotda.commands.site.run_sphinx", sphinx), self._kernels(kernels):
                command()

    def run(self, *options, data="data", kernels=False):
        self.command("run", "--data", self.root / data, *options, kernels=kernels)

    @contextmanager
    def _kernels(self, are_real):
        if are_real:
            yield
            return
        with patch("genrotda.commands.run.execute", self._execute):
            yield

    def _execute(self, source, result, parameters):
        self.executed.append(source.stem)
        notebook, names = jupytext.read(source), {}
        for cell in notebook.cells[1:]:
            exec(cell.source, names)
            names |= parameters
        notebook.metadata.genrotda = {"source_hash": source_hash(notebook)}
        write(result, nbformat.writes(notebook))


def sphinx(pages, site, title):
    write(site / "index.html", f"<title>{title}</title>" + (pages / "index.md").read_text())
    for page in pages.glob("notebooks/*"):
        text = "\n".join(cell.source for cell in nbformat.read(page, 4).cells)
        write(Path(site, "notebooks", f"{page.stem}.html"), text)

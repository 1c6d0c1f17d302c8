"""Gather the pages in a folder, and let Sphinx make the site from them."""

import re
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import nbformat
import vl_convert

from genrotda.project import material
from genrotda.site.downloads import copy_downloads
from genrotda.site.front import front_page
from genrotda.site.notebook import has_sliders, notebook_page
from genrotda.site.run import MANUAL_NOTE, Run, below_the_title

_THEME = Path(__file__).with_name("theme")
_MATHJAX = "sphinx-mathjax-offline/static/mathjax/tex-svg.js"  # this one file holds its fonts too
_LINK = re.compile(r"!?\[([^\[\]]*)\]\((?!\w+:|#)([^)#\s]+)[^)\s]*\)")
_HOMEWORK = "homework/homework.ipynb"


def build_site(run: Run, site: Path, binder: str = "") -> None:
    """`binder` is a GitHub repository, as "owner/name", in which readers can run the notebooks."""
    site.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=site.parent) as folder:
        pages = Path(folder) / "pages"
        shutil.copytree(_THEME, pages)
        _write_pages(run, pages, binder)
        copy_downloads(run.files | {_HOMEWORK: material() / _HOMEWORK}, site, pages / "static")
        _add_scripts(run, pages / "static")
        _run_sphinx(pages, site, run.simulated)


def _write_pages(run: Run, pages: Path, binder: str) -> None:
    def binder_link(name: str) -> str:
        address = f"https://mybinder.org/v2/gh/{quote(binder)}/HEAD?urlpath=lab/tree/{quote(name)}"
        return f'\n\n<p><a href="{address}">Run this notebook on Binder</a></p>' if binder else ""

    texts = {name: _manual_page(name, pages) for name in _manual()}
    notebooks = {f"notebooks/{name}.ipynb": notebook_page(name, run) for name in run.notebooks}
    if (material() / _HOMEWORK).exists():
        notebooks[_HOMEWORK] = _homework_page()
    texts["index.md"] = front_page(run, [*notebooks, *texts])

    for name in [*texts, *notebooks]:  # so that links to them are seen to be alive
        (pages / name).parent.mkdir(exist_ok=True)
        (pages / name).touch()
    for name, text in texts.items():
        (pages / name).write_text(_without_dead_links(text, pages / name), "utf-8")
    for name, notebook in notebooks.items():
        notebook.metadata.setdefault("language_info", {"name": "python"})
        notebook.cells[0].source += binder_link(name)
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = _without_dead_links(cell.source, pages / name)
            for output in cell.get("outputs", []):
                if text := output.get("data", {}).get("text/markdown"):
                    output.data["text/markdown"] = _without_dead_links(text, pages / name)
        nbformat.write(notebook, pages / name)


def _manual() -> list[str]:
    files = [material() / "README.md", *material().glob("docs/*.md"), material() / "CHANGELOG.md"]
    return sorted(file.relative_to(material()).as_posix() for file in files if file.exists())


def _manual_page(name: str, pages: Path) -> str:
    """Its text. The pictures and source files that it links to are copied into `pages`."""
    page = material() / name
    text = page.read_text("utf-8")
    for _, target in _LINK.findall(text):
        file = (page.parent / target).resolve()
        is_page = file.suffix in (".md", ".ipynb")
        if file.is_file() and file.is_relative_to(material()) and not is_page:
            copy = pages / file.relative_to(material())
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    return below_the_title(text, MANUAL_NOTE)


def _homework_page() -> nbformat.NotebookNode:
    notebook = nbformat.read(material() / _HOMEWORK, 4)
    first = notebook.cells[0]
    first.source = below_the_title(first.source, MANUAL_NOTE)
    first.source += '\n\n<p><a href="homework.ipynb" download>Download this notebook</a></p>'
    return notebook


def _without_dead_links(text: str, page: Path) -> str:
    """A run of a few notebooks lacks the others' pages. A link to one becomes plain text."""
    return _LINK.sub(lambda link: link[0] if (page.parent / link[2]).exists() else link[1], text)


def _add_scripts(run: Run, static: Path) -> None:
    mathjax = distribution("sphinx-mathjax-offline").locate_file(_MATHJAX)
    shutil.copyfile(str(mathjax), static / "mathjax.js")
    if any(map(has_sliders, run.notebooks.values())):
        # Version 5 is the one that JupyterLab draws.
        vega = vl_convert.javascript_bundle(vl_version="5.21")  # type: ignore[call-arg]
        # Inside a function, its short names cannot clash with those of Sphinx's scripts.
        (static / "vega.js").write_text(f"(() => {{{vega}\n}})();", "utf-8")


def _run_sphinx(pages: Path, site: Path, simulated: bool) -> None:
    """In a process of its own, since Sphinx changes global state."""
    title = "Gen-ROTDA, re-run" + " (simulated)" * simulated
    command = [sys.executable, "-P", "-m", "sphinx", str(pages), str(site), "--quiet"]
    command += ["--doctree-dir", str(pages.with_name("trees")), "--define", f"html_title={title}"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"Sphinx could not build the report: {done.stderr.strip()}")
    print(done.stderr.replace(f"{pages}/", ""), end="", file=sys.stderr)

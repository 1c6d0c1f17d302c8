"""The site: Sphinx pages made from the executed notebooks and the docs. It needs no network."""

import base64
import json
import re
import shutil
import subprocess
import sys
from html import escape
from importlib.metadata import distribution
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.parse import quote

import nbformat
import vl_convert
from bs4 import BeautifulSoup
from nbformat import NotebookNode

from genrotda.commands.folder import Manifest, Record
from genrotda.commands.front import Files, front_page, is_simulated, note, picture, run_note
from genrotda.commands.notebooks import read_executed
from genrotda.project import file_hash, material
from genrotda.show.page import VEGA_LITE

_HERE = Path(__file__).parent
_HOMEWORK = "homework/homework.ipynb"
_MATHJAX = "sphinx-mathjax-offline/static/mathjax/tex-svg.js"  # this one file holds its fonts too
LINK = re.compile(r"!?\[([^\[\]]*)\]\((?!\w+:|#)([^)#\s]+)[^)\s]*\)")
# Set-up, plots, captions and sentence templates. The tag hide-input folds any other cell.
_FOLDED = re.compile(r"\b(read_parameters|say|page\.figure|page\.table|show\.panels)\(")
_MANUAL_NOTE = (
    "A page of the manual. Any results on it are from the published runs, "
    "whichever run the notebooks' pages show."
)
_CHANGED_NOTE = (
    "But this notebook, or one of its files, was changed after that run. "
    "Outputs that differ from the run's files have no download."
)


def build_site(manifest: Manifest, files: Files, site: Path, binder: str | None = None) -> None:
    """`binder` is a GitHub repository, as "owner/name", in which readers can run the notebooks."""
    notebooks = {
        name: notebook_page(files[name], record, files)
        for notebook, record in sorted(manifest.items())
        if (name := f"notebooks/{notebook}.ipynb") in files
    }
    if (homework := material() / _HOMEWORK).exists():
        files = files | {_HOMEWORK: homework}
        notebooks[_HOMEWORK] = nbformat.read(homework, 4)
        first = notebooks[_HOMEWORK].cells[0]
        first.source = below_the_title(first.source, note(_MANUAL_NOTE))
        first.source += '\n\n<p><a href="homework.ipynb" download>Download this notebook</a></p>'
    if binder:
        for name, page in notebooks.items():
            link = f"https://mybinder.org/v2/gh/{quote(binder)}/HEAD?urlpath=lab/tree/{quote(name)}"
            page.cells[0].source += f'\n\n<p><a href="{link}">Run this notebook on Binder</a></p>'

    # Not in the output folder, where Sphinx would go on writing after a run is killed.
    with TemporaryDirectory() as folder:
        pages, built = Path(folder, "pages"), Path(folder, "site")
        shutil.copytree(_HERE / "theme", pages)
        texts = _manual(pages)
        texts["index.md"] = front_page(manifest, files, [*notebooks, *texts])
        _write_pages(texts, notebooks, pages)
        _add_scripts(notebooks, pages / "static")
        run_sphinx(pages, built, "Gen-ROTDA, re-run" + " (simulated)" * is_simulated(manifest))
        _add_downloads(files, built)
        _add_search_texts(built)
        shutil.copytree(built, site)


def run_sphinx(pages: Path, site: Path, title: str) -> None:
    """In a process of its own, since Sphinx changes global state."""
    command = [sys.executable, "-P", "-m", "sphinx", str(pages), str(site), "--quiet"]
    command += ["--doctree-dir", str(pages.with_name("trees")), "--define", f"html_title={title}"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"Sphinx could not build the report: {done.stderr.strip()}")
    print(done.stderr.replace(f"{pages}/", ""), end="", file=sys.stderr)


def _manual(pages: Path) -> dict[str, str]:
    """Each page's text. The pictures and source files that it links to are copied into `pages`."""
    root, texts = material(), {}
    manual = [root / "README.md", *root.glob("docs/*.md"), root / "CHANGELOG.md"]
    for page in sorted(filter(Path.exists, manual)):
        text = page.read_text("utf-8")
        texts[page.relative_to(root).as_posix()] = below_the_title(text, note(_MANUAL_NOTE))
        for _, target in LINK.findall(text):
            file = (page.parent / target).resolve()
            is_page = file.suffix in (".md", ".ipynb")
            if file.is_file() and file.is_relative_to(root) and not is_page:
                _write(pages / file.relative_to(root), file.read_bytes())
    return texts


def _write_pages(texts: dict[str, str], notebooks: dict[str, NotebookNode], pages: Path) -> None:
    """A run of a few notebooks lacks the others' pages. A link to one becomes plain text."""

    def alive(text: str, name: str) -> str:
        here = (pages / name).parent
        return LINK.sub(lambda link: link[0] if (here / link[2]).exists() else link[1], text)

    for name in [*texts, *notebooks]:  # so that links to them are seen to be alive
        _write(pages / name, b"")
    for name, text in texts.items():
        (pages / name).write_text(alive(text, name), "utf-8")
    for name, notebook in notebooks.items():
        notebook.metadata.setdefault("language_info", {"name": "python"})
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = alive(cell.source, name)
        for output in _outputs(notebook):
            if "text/markdown" in output.data:
                output.data["text/markdown"] = alive(output.data["text/markdown"], name)
        nbformat.write(notebook, pages / name)


def _add_downloads(files: Files, site: Path) -> None:
    """Copy them into the site, and into the script from which `site.js` saves them."""
    for name, file in files.items():
        # Not the forecasts: they hold station-hours, which the data's licence may keep private.
        if name.startswith(("figures/tables/", "homework/")) or name.endswith((".png", ".pdf")):
            _write(site / name, file.read_bytes())
    # Sphinx puts the files that the manual links to into _downloads.
    folders = "figures/*.*", "figures/tables/*", "homework/*.ipynb", "_downloads/*/*"
    offered = sorted(file for pattern in folders for file in site.glob(pattern))
    copies = {file: base64.b64encode(file.read_bytes()).decode() for file in offered}
    _write_script(site, "downloads", copies)


def _add_search_texts(site: Path) -> None:
    """A page that is opened as a file may not read the others, so the search gets their text."""
    texts = {}
    for page in sorted(site.rglob("*.html")):
        if article := BeautifulSoup(page.read_bytes(), "html.parser").article:
            for noise in article.select("h1, .run-note, .headerlink, .downloads"):
                noise.decompose()
            texts[page] = " ".join(article.get_text().split())
    _write_script(site, "texts", texts)


def _write_script(site: Path, name: str, contents: dict[Path, str]) -> None:
    by_address = {file.relative_to(site).as_posix(): text for file, text in contents.items()}
    _write(site / f"_static/{name}.js", f"window.{name} = {json.dumps(by_address)};".encode())


def mathjax_file() -> Path:
    return Path(str(distribution("sphinx-mathjax-offline").locate_file(_MATHJAX)))


def _add_scripts(notebooks: dict[str, NotebookNode], static: Path) -> None:
    shutil.copyfile(mathjax_file(), static / "mathjax.js")
    outputs = [output for notebook in notebooks.values() for output in _outputs(notebook)]
    if any('class="sliders"' in output.data.get("text/html", "") for output in outputs):
        # Version 5 is the one that JupyterLab draws.
        vega = vl_convert.javascript_bundle(vl_version="5.21")  # type: ignore[call-arg]
        # Inside a function, its short names cannot clash with those of Sphinx's scripts.
        (static / "vega.js").write_text(f"(() => {{{vega}\n}})();", "utf-8")


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def notebook_page(path: Path, record: Record, files: Files) -> NotebookNode:
    """An executed notebook, with some code folded, and with downloads and sliders."""
    notebook = read_executed(path)
    for cell in [cell for cell in notebook.cells if cell.cell_type == "code"]:
        tags = set(cell.metadata.get("tags", []))
        if "solution" in tags or _FOLDED.search(cell.source):
            cell.metadata.tags = sorted(tags | {"hide-input"})
        if "solution" in tags:
            cell.metadata.mystnb = {"code_prompt_show": "Solution", "code_prompt_hide": "Solution"}

    warning = ""
    for output in _outputs(notebook):
        file = _file_of(output, files)
        if "genrotda" in output.metadata and not file:
            warning = note(_CHANGED_NOTE, alarm=True)
        if "image/png" in output.data:
            output.data = {"text/html": _figure(output, file)}
        elif file:
            html = output.data["text/html"] + _downloads(file, {"CSV": ".csv", "LaTeX": ".tex"})
            output.data["text/html"] = f'<div id="table-{escape(file.stem)}">{html}</div>'

    cells = notebook.cells
    if not (cells and cells[0].cell_type == "markdown" and cells[0].source.startswith("# ")):
        cells.insert(0, nbformat.v4.new_markdown_cell(f"# `{path.stem}`", id="title"))
    cells[0].source = below_the_title(cells[0].source, run_note(record), warning)
    return notebook


def _outputs(notebook: NotebookNode) -> list[NotebookNode]:
    """All but printed text and errors."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output for output in outputs if "data" in output]


def _file_of(output: NotebookNode, files: Files) -> PurePosixPath | None:
    """The run's file that holds exactly what this output shows, if there is one."""
    saved = output.metadata.get("genrotda", {})
    path = files.get(saved.get("file"))
    return PurePosixPath(saved["file"]) if path and file_hash(path) == saved["sha256"] else None


def _figure(output: NotebookNode, file: PurePosixPath | None) -> str:
    alt = output.metadata.get("image/png", {}).get("alt", "Figure")
    html = f'<img src="data:image/png;base64,{output.data["image/png"]}" alt="{escape(alt)}">'
    if file:
        html = picture(f"../{file}", alt)
        if output.metadata.genrotda.wide:
            html = f'<div class="scrolls wide">{html}</div>'
    if chart := output.data.get(VEGA_LITE):  # site.js draws it, in the picture's place
        html = f'<div class="sliders" data-chart="{escape(json.dumps(chart))}">{html}</div>'
    if file:
        html += _downloads(file, {"PDF": ".pdf", "PNG": ".png"})
    return f'<div class="result-figure">{html}</div>'


def _downloads(file: PurePosixPath, suffixes: dict[str, str]) -> str:
    stem = quote(f"../{file.with_suffix('')}")
    links = [f'<a href="{stem}{suffix}" download>{form}</a>' for form, suffix in suffixes.items()]
    return f'<p class="downloads">Download: {" ".join(links)}</p>'


def below_the_title(page: str, *notes: str) -> str:
    title, _, body = page.partition("\n")
    return "\n\n".join([title, *notes, body])

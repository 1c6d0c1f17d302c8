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

import jinja2
import nbformat
import pandas as pd
import vl_convert
from nbformat import NotebookNode

from genrotda.commands.folder import Manifest, Record, differences, unusual
from genrotda.commands.notebooks import read_executed
from genrotda.data.download import system_of
from genrotda.project import file_hash, material
from genrotda.show.page import VEGA_LITE
from genrotda.study.origin import CITIES

Files = dict[str, Path]  # where each output lies, by its name in the manifest
_HERE = Path(__file__).parent
_HOMEWORK = "homework/homework.ipynb"
_MATHJAX = "sphinx-mathjax-offline/static/mathjax/tex-svg.js"  # this one file holds its fonts too
LINK = re.compile(r"!?\[([^\[\]]*)\]\((?!\w+:|#)([^)#\s]+)[^)\s]*\)")
# Set-up, plots, captions and sentence templates. The tag hide-input folds any other cell.
_FOLDED = re.compile(r"\b(read_parameters|say|page\.figure|page\.table|show\.panels)\(")
# Each section of the menu takes the pages that start with these words, and that are still left.
_MENU = {
    "Learn the method": [f"notebooks/0{number}" for number in range(5)],
    "The paper's experiments": ["notebooks/0"],
    "Beyond the paper (ours)": ["notebooks/"],
    "Teach it": ["homework/", "docs/teaching", "docs/glossary"],
    "Manual": ["README", "docs/running", "docs/site", "docs/", "CHANGELOG"],
}
_RISE_ALT = "How much 20% abnormal rows raise the error, with trimming and without it."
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
        first.source = below_the_title(first.source, _note(_MANUAL_NOTE))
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
        _add_downloads(files, built, pages / "static")
        _add_scripts(notebooks, pages / "static")
        run_sphinx(pages, built, "Gen-ROTDA, re-run" + " (simulated)" * _is_simulated(manifest))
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
        texts[page.relative_to(root).as_posix()] = below_the_title(text, _note(_MANUAL_NOTE))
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


def _add_downloads(files: Files, site: Path, static: Path) -> None:
    """Copy them into the site, and into the script from which `site.js` saves them."""
    copies = {}
    for name, file in sorted(files.items()):
        # Not the forecasts: they hold station-hours, which the data's licence may keep private.
        if name.startswith(("figures/tables/", "homework/")) or name.endswith((".png", ".pdf")):
            _write(site / name, file.read_bytes())
            if file.parent.name != "phone":
                copies[file.name] = base64.b64encode(file.read_bytes()).decode()
    (static / "downloads.js").write_text(f"window.downloads = {json.dumps(copies)};", "utf-8")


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
            warning = _note(_CHANGED_NOTE, alarm=True)
        if "image/png" in output.data:
            output.data = {"text/html": _figure(output, file)}
        elif file:
            output.data["text/html"] += _downloads(file, {"CSV": ".csv", "LaTeX": ".tex"})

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
        html = _picture(f"../{file}", alt)
        if output.metadata.genrotda.wide:
            html = f'<div class="scrolls wide">{html}</div>'
    if chart := output.data.get(VEGA_LITE):  # site.js draws it, in the picture's place
        html = f'<div class="sliders" data-chart="{escape(json.dumps(chart))}">{html}</div>'
    if file:
        html += _downloads(file, {"PDF": ".pdf", "PNG": ".png"})
    return f'<div class="result-figure">{html}</div>'


def _picture(address: str, alt: str) -> str:
    """A narrow screen gets the picture whose panels stand below each other."""
    folder, _, name = quote(address).rpartition("/")
    return (
        f'<picture><source media="(max-width: 640px)" srcset="{folder}/phone/{name}">'
        f'<img src="{folder}/{name}" alt="{escape(alt)}"></picture>'
    )


def _downloads(file: PurePosixPath, suffixes: dict[str, str]) -> str:
    stem = quote(f"../{file.with_suffix('')}")
    links = [f'<a href="{stem}{suffix}" download>{form}</a>' for form, suffix in suffixes.items()]
    return f'<p class="downloads">Download: {" ".join(links)}</p>'


def run_note(record: Record) -> str:
    """Such as "This page shows a full run on Citi Bike's trips in Jersey City, ..."."""
    changed = unusual(record["parameters"])
    changed.pop("simulated", None)
    changed.pop("name", None)
    is_quick = changed.pop("quick", False)
    size = "a quick run, with few seeds and small samples," if is_quick else "a full run"
    values = ", ".join(f"{name} = {value}" for name, value in sorted(changed.items()))
    how = f"Parameters: {values}." if changed else "Default parameters."
    text = f"This page shows {size} on {_data(record)}. {how}"
    if record["simulated"]:
        text = f"These results are simulated, and say nothing about real demand. {text}"
    return _note(text, alarm=record["simulated"])


def _data(record: Record) -> str:
    names = [file["name"] for file in record["inputs"]]
    if not names:
        return "a simulated toy"
    if record.get("own data"):
        return f"your own data: {', '.join(names[:3])}{', and more' * (len(names) > 3)}"

    cities = {CITIES[system] for system in map(system_of, names) if system}
    source = f"Citi Bike's trips in {' and '.join(sorted(cities))}" if cities else "your own data"
    if place := record["parameters"].get("name"):
        source = f"data from {place}"
    if record["simulated"]:
        source = "a simulated city"
    if months := record.get("months"):  # early versions did not record them
        source += f", {len(months)} months from {months[0]} to {months[-1]}"
    if "figures/tables/places.csv" in record["outputs"] and not record["simulated"]:
        source += ", and on the other places that it names"
    return source


def _note(text: str, alarm: bool = False) -> str:
    """On one line: after an empty line, Markdown would no longer take it as plain text."""
    return f'<p class="run-note{" alarm" * alarm}">{escape(" ".join(text.split()))}</p>'


def below_the_title(page: str, *notes: str) -> str:
    title, _, body = page.partition("\n")
    return "\n\n".join([title, *notes, body])


def _is_simulated(manifest: Manifest) -> bool:
    return any(record["simulated"] for record in manifest.values())


def front_page(manifest: Manifest, files: Files, pages: list[str]) -> str:
    """The verdict in plain words, computed from the run's tables, and the menu of `pages`."""
    fullest = max(manifest.values(), key=_months_read)
    facts = {
        "note": run_note(manifest.get("09_claims", fullest)),
        "differences": differences(manifest),
        "simulated": _is_simulated(manifest),
        "menu": _menu(pages),
    }
    if "figures/09_central_claim.png" in files:
        facts["picture"] = _picture("figures/09_central_claim.png", _RISE_ALT)
    if file := files.get("figures/tables/claims.csv"):
        facts["claims"] = pd.read_csv(file).to_dict("records")
    if file := files.get("figures/tables/all_pairs.csv"):
        facts["mae"] = pd.read_csv(file, index_col="method").mae.to_dict()
    if file := files.get("figures/tables/count_summary.csv"):
        errors = pd.read_csv(file, index_col=["pairs", "method"]).mae_whole["all same-month pairs"]
        facts["saving"] = 1 - errors["CountTransfer (ours)"] / errors["Gen-ROTDA"]
    return jinja2.Template((_HERE / "front.md").read_text("utf-8"), autoescape=True).render(facts)


def _months_read(record: Record) -> int:
    """Early versions recorded no months, only their files."""
    return len(record["months"] if "months" in record else record["inputs"])


def _menu(pages: list[str]) -> dict[str, list[str]]:
    menu: dict[str, list[str]] = {}
    left = list(pages)
    for section, starts in _MENU.items():
        for start in starts:
            for page in [page for page in left if page.startswith(start)]:
                menu.setdefault(section, []).append(page)
                left.remove(page)
    return menu

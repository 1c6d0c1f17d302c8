"""One HTML page that needs no network: the verdict, then every notebook."""

import html
import re
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments.formatters import HtmlFormatter

from genrotda.run.manifest import Record, differences, outputs_of
from genrotda.run.notebooks import read_executed

REPORT = "report/index.html"
_CLAIMS = "figures/tables/claims.csv"


class _MathMLRenderer(IPythonRenderer):
    """Browsers draw MathML themselves; MathJax would come from a CDN."""

    def block_math(self, body: str) -> str:
        return f'<span class="equation">{convert(body, display="block")}</span>'

    def inline_math(self, body: str) -> str:
        return convert(body)


def _markdown(source: str) -> str:
    page = MarkdownWithMath(_MathMLRenderer(escape=False, exclude_anchor_links=True)).render(source)
    return re.sub(r'href="(\d\d_\w+)\.ipynb"', r'href="#\1"', page)


def _section(path: Path) -> dict[str, Any]:
    notebook = read_executed(path)
    for number, cell in enumerate(notebook.cells):
        cell.id = f"{path.stem}-{number}"
        for output in cell.get("outputs", []):
            if png := output.get("data", {}).get("image/png"):  # nbconvert would drop the alt text
                alt = html.escape(output.metadata.get("image/png", {}).get("alt", "Figure"))
                output.data = {"text/html": f'<img alt="{alt}" src="data:image/png;base64,{png}">'}
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        filters={"markdown2html": _markdown},
    )
    headings = (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    title = next(headings, path.stem).partition("\n")[0].lstrip("# ")
    return {"name": path.stem, "title": title, "body": exporter.from_notebook_node(notebook)[0]}


def is_our_report(path: Path) -> bool:
    """By its title, which every version has written."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(rb"<title>Gen-ROTDA, re-run( \(simulated\))?<", file.read(500)) is not None


def write_report(manifest: dict[str, Record], new: Path, out: Path) -> None:
    """Build the report in `new`, from this run's files there and the earlier ones in `out`."""
    outputs = outputs_of(manifest)
    files = {name: at / name for at in (out, new) for name in outputs if (at / name).exists()}
    notebooks = [f"notebooks/{name}.ipynb" for name in sorted(manifest)]
    template = jinja2.Environment(autoescape=True).from_string(
        Path(__file__).with_name("report.html").read_text("utf-8")
    )
    page = template.render(
        sections=[_section(files[name]) for name in notebooks if name in files],
        claims=pd.read_csv(files[_CLAIMS]).to_dict("records") if _CLAIMS in files else [],
        differences=differences(manifest),
        simulated=any(record["simulated"] for record in manifest.values()),
        quick=any(record["parameters"].get("quick") for record in manifest.values()),
        highlighting=HtmlFormatter().get_style_defs(".highlight"),
    )
    (new / REPORT).parent.mkdir(exist_ok=True)
    (new / REPORT).write_text(page, "utf-8")

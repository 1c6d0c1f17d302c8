"""One HTML page that needs no network: the verdict, then every notebook."""

import html
import re
from pathlib import Path
from typing import Any

import jinja2
import nbformat
import pandas as pd
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments.formatters import HtmlFormatter

from genrotda.run.publish import read_manifest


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
    notebook = nbformat.read(path, 4)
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
    title = notebook.cells[0].source.splitlines()[0].lstrip("# ")
    return {"name": path.stem, "title": title, "body": exporter.from_notebook_node(notebook)[0]}


def write_report(out: Path) -> Path:
    """Build `out/report/index.html` from the notebooks that runs have put into `out`."""
    manifest = read_manifest(out)
    claims = out / "figures" / "tables" / "claims.csv"
    template = jinja2.Environment(autoescape=True).from_string(
        Path(__file__).with_name("report.html").read_text("utf-8")
    )
    page = template.render(
        sections=[_section(out / "notebooks" / f"{name}.ipynb") for name in sorted(manifest)],
        claims=pd.read_csv(claims).to_dict("records") if claims.exists() else [],
        simulated=any(record["simulated"] for record in manifest.values()),
        quick=any(record["parameters"].get("quick") for record in manifest.values()),
        highlighting=HtmlFormatter().get_style_defs(".highlight"),
    )
    path = out / "report" / "index.html"
    path.parent.mkdir(exist_ok=True)
    path.write_text(page, "utf-8")
    return path

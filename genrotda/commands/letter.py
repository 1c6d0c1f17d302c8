"""`report --html`: the experiments of a run as one file to send. It needs no network."""

import re
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter

from genrotda.commands.folder import Manifest
from genrotda.commands.front import run_note
from genrotda.commands.notebooks import read_executed
from genrotda.commands.site import LINK, below_the_title, mathjax_file

# nbconvert's own page, but with no script from the network.
_TEMPLATE = """{% extends "lab/index.html.j2" %}
{% block html_head_js %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block html_head_js_mathjax %}
<script>MathJax = {tex: {inlineMath: [["$", "$"]]}, options: {ignoreHtmlClass: "result-table|run-note"}}</script>
<script>{{ resources.mathjax | safe }}</script>
<style>main {max-width: 62em; margin: auto} .jp-InputPrompt, .jp-OutputPrompt {display: none}</style>
{% endblock %}"""  # noqa: E501


def write_letter(out: Path, manifest: Manifest, file: Path) -> None:
    """Notebooks 05 to 09, as far as the run has them, without their code and exercises."""
    letter = nbformat.v4.new_notebook()
    for name in sorted(name for name in manifest if "05" <= name[:2] <= "09"):
        cells = read_executed(out / "notebooks" / f"{name}.ipynb").cells
        opening, _, _ = cells[0].source.partition("*Reads*")
        cells[0].source = below_the_title(opening, run_note(manifest[name]))
        place = manifest[name]["parameters"].get("name") or "the paper's experiments"
        letter.metadata.title = f"Gen-ROTDA: {place}"
        letter.cells += [cell for cell in cells if not _is_for_students(cell)]
    if not letter.cells:
        raise ValueError(f"{out} has none of the notebooks 05 to 09.")
    for number, cell in enumerate(letter.cells):
        cell.id = f"cell-{number}"
        cell.source = LINK.sub(r"\1", cell.source)  # the pages that they lead to are not sent
        if cell.cell_type == "code":  # the note below the title has the printed parameters
            cell.outputs = [output for output in cell.outputs if "data" in output]
        for output in cell.get("outputs", []):
            if text := output.data.get("text/markdown"):
                output.data["text/markdown"] = LINK.sub(r"\1", text)

    exporter = HTMLExporter(raw_template=_TEMPLATE, exclude_input=True)
    html, _ = exporter.from_notebook_node(letter, {"mathjax": mathjax_file().read_text("utf-8")})
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(html, "utf-8")


def _is_for_students(cell: nbformat.NotebookNode) -> bool:
    is_exercise = re.match(r"## Exercises|## Try it|\*\*(\d\.|Next:)\*\*", cell.source)
    return bool(is_exercise) or "solution" in cell.metadata.get("tags", [])

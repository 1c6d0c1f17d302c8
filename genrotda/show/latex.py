"""A readable table as LaTeX, ready for `\\input`. It needs the package booktabs."""

import re
import textwrap

from genrotda.show.tables import Readable

_ROWS_ON_A_PAGE = 38
_LONG_TEXT = 36  # letters; a column with more breaks its lines
_COMMANDS = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "²": "$^2$", "±": r"$\pm$"}
    | {"→": r"$\to$", "×": r"$\times$", "÷": r"$\div$", "≈": r"$\approx$"}
)


def as_latex(table: Readable, name: str) -> str:
    """One `table` environment or, for a long table, one for each page."""
    cells = table.cells.map(_escaped)
    cells = cells.mask(table.bold.to_numpy(), r"\textbf{" + cells + "}")
    rows = [" & ".join(row) + r" \\" for row in cells.to_numpy()]

    parts = []
    caption = rf"\caption{{{_escaped(table.caption)}}}\label{{tab:{name}}}"
    for start in range(0, max(len(rows), 1), _ROWS_ON_A_PAGE):
        parts.append(_environment(table, caption, rows[start : start + _ROWS_ON_A_PAGE]))
        caption = rf"Table~\ref{{tab:{name}}}, continued.\par"
    return "\n".join(parts)


def _environment(table: Readable, caption: str, rows: list[str]) -> str:
    kinds, headers = "", []
    for (header, texts), is_number in zip(table.cells.items(), table.numeric, strict=True):
        side = "r" if is_number else "l"
        kinds += "p{5cm}" if texts.str.len().max() > _LONG_TEXT else side
        header_lines = map(_escaped, textwrap.wrap(header, 14, break_long_words=False))
        headers.append(rf"\shortstack[{side}]{{" + r"\\{}".join(header_lines) + "}")
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        caption,
        r"\smallskip\small",
        "% With the package graphicx, a table that is too wide shrinks to fit.",
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{kinds}}}",
        r"\toprule",
        " & ".join(headers) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    with_minus = re.sub(r"(?<!\w)-(?=\d)", "−", text)
    return with_minus.translate(_COMMANDS)

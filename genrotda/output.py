"""Tables as CSV files that are safe to open, and are written whole or not at all."""

import os
import re
import shutil
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"^([=+\-@\t\r])")


def as_csv(table: pd.DataFrame) -> bytes:
    """No text in it can be taken for a spreadsheet formula."""
    texts = table.select_dtypes(include=["object", "string"])
    safe = table.assign(**texts.replace(_FORMULA, r"'\1", regex=True))
    safe = safe.rename(columns=lambda header: _FORMULA.sub(r"'\1", str(header)))
    text = rounded(safe).to_csv(index=False, lineterminator="\n", date_format="%Y-%m-%d %H:%M:%S")
    return text.encode()


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """To the digits that a CSV keeps."""
    floats = table.select_dtypes("float").columns
    table = table.copy()
    table[floats] = table[floats].round(6) + 0.0  # adding 0 turns -0 into 0
    return table


def write_whole(tables: dict[Path, pd.DataFrame]) -> None:
    """Each table goes to a draft beside its file. Only when all are complete do they replace it."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}.draft") for path in tables}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(as_csv(tables[path]))
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()

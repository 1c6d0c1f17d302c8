"""Each folder of the package takes only from the folders below it."""

import importlib
import re

import pytest
from conftest import ROOT

MAY_IMPORT = {
    "method": set(),
    "data": set(),
    "counts": {"method", "data"},
    "study": {"method", "data", "counts"},
    "forecast": {"data", "counts", "study"},  # the last for its scores
    "show": {"data", "study"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_no_folder_imports_upwards(folder):
    code = "".join(file.read_text("utf-8") for file in (ROOT / "genrotda" / folder).rglob("*.py"))
    imported = set(re.findall(r"(?:from|import) genrotda\.(\w+)", code))
    assert imported - {folder, "project", "output"} <= MAY_IMPORT[folder]


@pytest.mark.parametrize("folder", ["", ".method", ".study", ".data", ".counts", ".forecast"])
def test_each_name_that_is_imported_on_first_use_exists(folder):
    package = importlib.import_module(f"genrotda{folder}")
    assert package.__all__
    assert [name for name in package.__all__ if not hasattr(package, name)] == []

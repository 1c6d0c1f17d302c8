"""The homework: its solution passes, its stubs and usual mistakes fail, and a folder is graded."""

import contextlib
import io

import jupytext
import nbformat
import pandas as pd
import pytest
from conftest import ROOT

from genrotda.course.cells import checks_of
from genrotda.course.command import grade, homework

SOURCE = ROOT / "homework/solution.py"
HANDOUT = ROOT / "homework/homework.ipynb"


def test_the_committed_handout_is_made_from_the_solution(tmp_path):
    """If this fails, delete homework/homework.ipynb and make it again with `genrotda homework`."""
    homework([str(tmp_path / "new.ipynb")])
    assert (tmp_path / "new.ipynb").read_bytes() == HANDOUT.read_bytes()
    assert HANDOUT.read_text("utf-8").count("raise NotImplementedError  #") == 9
    assert "searchsorted" not in HANDOUT.read_text("utf-8")
    with pytest.raises(ValueError, match="exists already"):
        homework([str(tmp_path / "new.ipynb")])


@pytest.mark.parametrize("marker", ["    ### END SOLUTION\n", "    ### BEGIN SOLUTION\n"])
@pytest.mark.parametrize("which", [1, 3])  # the third function shares its cell with the fourth
def test_a_lost_marker_gives_away_no_solution(save, tmp_path, marker, which):
    parts = SOURCE.read_text("utf-8").split(marker)
    mine = save(marker.join(parts[:which]) + marker.join(parts[which:]), "mine.py")
    with pytest.raises(ValueError, match="only one of them"):
        homework([str(tmp_path / "new.ipynb"), "--solution", str(mine)])
    assert not (tmp_path / "new.ipynb").exists()


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("anchor", "z - forest.oob_prediction_", "z - forest.predict(A)"),
        ("anchor", "z = np.log1p(y)", "z = y"),
        ("mmd", "- 2 * kernel(u, v).mean()\n", "- 2 * kernel(u, v).sum()\n"),
        ("generator", "return T + h(T)", "return h(T)"),
        ("generator", "f(moved) - r_s", "f(T_s) - r_s"),
        ("generator", "mmd(moved, T_t)", "mmd(moved, T_l)"),
        ("generator", "identity + label + supervised", "identity + label"),
        ("generator", "mmd(moved, T_t)", "mmd(moved, T_t).item()"),
        ("generator", "= (f(T_l) -", "= (f(generate(h, T_l)) -"),
        ("sinkhorn", "in range(rounds)", "in range(1000)"),
        ("barycentres", "mass >= 1e-6 / len(source)", "mass >= 1e-6"),
        ("predictor", "len(r_l), target_weight", "len(r_l), 2.5"),
        ("sinkhorn", "K = np.exp(-cost / reg)", "K = np.exp(-cost)"),
        ("sinkhorn", "v = (1 / m) /", "v = (1 / n) /"),
        ("trimming", "np.searchsorted(held, keep_mass)", "int(keep_mass * plan.size)"),
        ("trimming", "np.where(cost <= threshold", "np.where(cost < threshold"),
        ("barycentres", "target / mass[has_mass, None]", "target * len(source)"),
        ("barycentres", "moved = source.astype(float)", "moved = source"),
        ("predictor", ", sample_weight=weights", ""),
        ("predictor", "np.maximum(np.expm1(a + r), 0)", "np.expm1(a + r)"),
        ("all together", "return barycentres(plan, source, target)", "return source - 2"),
    ],
)
def test_a_usual_mistake_fails_its_check(check, right, wrong):
    text = SOURCE.read_text("utf-8")
    assert text.count(right) == 1
    notebook = jupytext.reads(text.replace(right, wrong), "py:percent")
    names = {}
    for cell in notebook.cells:
        if cell.cell_type == "code" and "check" not in cell.metadata:
            exec(cell.source, names)
    [cell] = [cell for cell in checks_of(notebook) if cell.metadata.check == check]
    with pytest.raises(AssertionError), contextlib.redirect_stdout(io.StringIO()):
        exec(cell.source, names)


def test_a_folder_is_graded_whatever_is_in_it(tmp_path):
    folder = tmp_path / "class"
    (folder / "late" / ".ipynb_checkpoints").mkdir(parents=True)
    for name in "solved.ipynb", "late/.ipynb_checkpoints/old.ipynb":
        nbformat.write(jupytext.read(SOURCE), folder / name)
    stubs = nbformat.read(HANDOUT, 4)
    for check in checks_of(stubs):
        check.source, check.metadata = 'print("Passed")', {}
    stubs.cells.append(nbformat.v4.new_code_cell("import ot"))
    nbformat.write(stubs, folder / "=stubs.ipynb")
    dies = SOURCE.read_text("utf-8").replace("    n, m = cost.shape", "    import os; os._exit(1)")
    dies = dies.replace("z = np.log1p(y)", "z = y +")
    dies = dies.replace("return torch.exp(-torch.cdist", "return torch.exp(+torch.cdist")  # given
    nbformat.write(jupytext.reads(dies, "py:percent"), folder / "late/dies.ipynb")
    (folder / "cut.ipynb").write_text('{"cells": [')
    (folder / "printed.pdf").write_text("%PDF")

    grade([str(folder), "--out", str(tmp_path / "grades.csv")])
    grades = pd.read_csv(tmp_path / "grades.csv", index_col="file")
    assert grades.total.fillna(-1).to_dict() == {
        "'=stubs.ipynb": 0,
        "cut.ipynb": -1,
        "late/dies.ipynb": 10,
        "printed.pdf": -1,
        "solved.ipynb": 15,
    }
    assert "imports POT" in grades.remarks["'=stubs.ipynb"]
    assert "mmd: not written" in grades.remarks["'=stubs.ipynb"]
    assert 'fit_anchor(A: np.ndarray, " failed: Syntax' in grades.remarks["late/dies.ipynb"]
    assert "cannot be read" in grades.remarks["cut.ipynb"]
    assert pd.isna(grades.remarks["solved.ipynb"])
    with pytest.raises(ValueError, match="exists already"):
        grade([str(folder), "--out", str(tmp_path / "grades.csv")])


def test_an_endless_loop_costs_only_its_own_points(save, tmp_path):
    source = "# %%\ndef first():\n    while True: pass\n\n"
    source += '# %% check="first" points=1\nfirst()\n\n# %% check="second" points=2\npass\n'
    mine = save(source, "mine.py")
    (tmp_path / "class").mkdir()
    nbformat.write(jupytext.read(mine), tmp_path / "class/slow.ipynb")
    options = ["--solution", mine, "--seconds", 2, "--out", tmp_path / "grades.csv"]
    grade(list(map(str, [tmp_path / "class", *options])))
    [row] = pd.read_csv(tmp_path / "grades.csv").itertuples()
    assert (row.first, row.second, row.remarks) == (0, 2, "first: it took too long")

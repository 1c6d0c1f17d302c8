"""The homework: its solution passes, its stubs and usual mistakes fail, and a folder is graded."""

import signal
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import joblib
import jupytext
import nbformat
import pandas as pd
import pytest
from conftest import ROOT, is_alive, wait_until

from genrotda.commands import load
from genrotda.commands.grade import checks_of

SOURCE = ROOT / "homework/solution.py"
HANDOUT = ROOT / "homework/homework.ipynb"


def homework(arguments):
    load(["homework", *arguments])()


def grade(arguments):
    load(["grade", *arguments])()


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


def run_check(check, right, instead):
    """The solution with one change, and then one of its checks."""
    text = SOURCE.read_text("utf-8")
    assert text.count(right) == 1
    names = {}
    for cell in text.replace(right, instead).split("# %%"):
        heading, _, source = cell.partition("\n")
        if "check=" not in heading or f'check="{check}"' in heading:
            exec(source, names)
        if f'check="{check}"' in heading:
            return


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ("anchor", "z - forest.oob_prediction_", "z - forest.predict(A)"),
        ("anchor", "z = np.log1p(y)", "z = y"),
        ("mmd", "kernel(u, v).mean()", "kernel(u, v).sum()"),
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
        pytest.param(
            *("all together", "return barycentres(plan, source, target)", "return source - 2"),
            marks=pytest.mark.slow,
        ),
        ("anchor", "z = np.log1p(y)", "z = np.log(y + 1.1)"),
        ("anchor", "z - forest.oob_prediction_", "forest.oob_prediction_ - z"),
        ("anchor", "z - forest.oob_prediction_", "(z - forest.oob_prediction_)[:, None]"),
        ("anchor", "return forest, z", "return z"),
        ("anchor", "min_samples_leaf=6", "min_samples_split=6"),
        ("anchor", "forest.fit(A, z)", "forest.fit(A[:, :1], z)"),
        ("mmd", "kernel(v, v).mean()", "kernel(u, u).mean()"),
        ("mmd", "kernel(v, v).mean()", "kernel(v, v).mean().item()"),
        ("mmd", "kernel(u, u).mean()", "kernel(u, u).mean().detach()"),
        ("mmd", "kernel(u, v).mean()", "torch.exp(-torch.cdist(u, v) ** 2).mean()"),
        ("generator", "mmd(moved, T_t)", "mmd(moved, T_t) ** 2"),
        ("generator", "mmd(moved, T_t)", "mmd(moved, T_t).sqrt()"),
        ("generator", "mmd(moved, T_t)", "mmd(T_s, T_t)"),
        ("generator", "mmd(moved, T_t)", "0.1 * mmd(moved, T_t)"),
        ("generator", "h(T_s).square().mean()", "h(T_s).abs().mean()"),
        ("generator", "h(T_s).square().mean()", "h(T_s).square().sum(1).mean()"),
        ("generator", "h(T_s).square().mean()", "h(moved).square().mean()"),
        ("generator", "f(moved) - r_s", "f(moved.detach()) - r_s"),
        ("generator", "f(moved) - r_s", "f(moved)[:, None] - r_s"),
        ("generator", "label + supervised", "label + supervised.item()"),
        ("generator", "(f(T_l) - r_l).square().mean()", "(f(T_l) - r_l).mean().square()"),
        ("generator", "return T + h(T)", "return T.add_(h(T))"),
        ("sinkhorn", "in range(rounds)", "in range(rounds + 1)"),
        ("sinkhorn", "in range(rounds)", "in range(min(rounds, 5))"),
        ("sinkhorn", "-cost / reg)\n    v", "-cost / cost.max() / reg)\n    v"),
        ("trimming", "(held, keep_mass)", '(held, keep_mass, side="right")'),
        ("trimming", "(held, keep_mass)", "(held, keep_mass) - 1"),
        ("trimming", "threshold, plan, 0)", "threshold, plan / held[last], 0)"),
        (
            "trimming",
            "np.where(cost <= threshold, plan, 0)",
            "np.multiply(plan, cost <= threshold, plan)",
        ),
        ("barycentres", "1e-6 / len(source)", "1e-6 / len(target)"),
        ("barycentres", "mass >= 1e-6 / len(source)", "mass > 0"),
        ("barycentres", "has_mass = mass", "has_mass = plan.max(axis=1)"),
        ("barycentres", "source.astype(float)", "np.zeros_like(source)"),
        ("predictor", "np.append(r_s, r_l)", "np.append(-r_s, r_l)"),
        ("predictor", "sample_weight=weights", "sample_weight=weights / weights.sum()"),
        ("predictor", "np.expm1(a + r)", "np.expm1(a + r).round()"),
        ("predictor", "np.expm1(a + r)", "np.expm1(a + np.maximum(r, 0))"),
        ("predictor", "np.expm1(a + r)", "np.expm1(np.maximum(a, 0) + r)"),
    ],
)
def test_a_usual_mistake_fails_its_check(check, right, wrong):
    with pytest.raises(AssertionError, match=r"expected .+, but got .+"):
        run_check(check, right, wrong)


def test_a_wrong_loss_is_shown_beside_the_right_one_and_its_terms():
    with pytest.raises(AssertionError, match=r"1\.6066, but got 1\.3576.* identity 1\.25"):
        run_check("generator", "mmd(moved, T_t)", "mmd(moved, T_t) ** 2")


@pytest.mark.parametrize(
    ("check", "result"),
    [
        ("anchor", "forest, z"),
        ("mmd", "kernel(u, u)"),
        ("generator", "T + h(T)"),
        ("generator", "mmd(moved"),
        ("sinkhorn", "u[:, None]"),
        ("trimming", "np.where"),
        ("barycentres", "moved"),
        ("predictor", "regressor.fit"),
        ("predictor", "np.maximum"),
    ],
)
def test_a_missing_return_is_named(check, result):
    for name in check, "all together":
        with pytest.raises(AssertionError, match=r"got None\. Is `return` missing"):
            run_check(name, f"return {result}", result)


@pytest.mark.parametrize(
    ("check", "right", "also_right"),
    [
        ("anchor", "random_state=0", "max_features='sqrt'"),
        ("anchor", "z = np.log1p(y)", "z = np.log(1 + y.astype('float32'))"),
        ("mmd", "kernel(u, v).mean()", "kernel(u, v).double().sum().reshape(1) / len(u) / len(v)"),
        ("generator", "(f(T_l) - r_l).square().mean()", "nn.MSELoss()(f.forward(T_l), r_l)"),
        ("generator", "h(T_s).square().mean()", "((moved - T_s) ** 2).mean()"),
        ("sinkhorn", "(K @ v)", "(K @ v + 1e-9)"),
        ("sinkhorn", "K = np.exp(-cost / reg)", "cost /= -reg; K = np.exp(cost)"),
        ("sinkhorn", "u[:, None] * K * v", "np.diag(u) @ K @ np.diag(v)"),
        ("trimming", "np.searchsorted(held, keep_mass)", "np.argmax(held >= keep_mass - 1e-12)"),
        ("barycentres", "mass[has_mass, None]", "(mass[has_mass, None] + 1e-12)"),
        ("barycentres", "source.astype(float)", "source.copy()"),
        ("predictor", "np.full(len(r_l), target_weight)", "np.full_like(r_l, target_weight)"),
        ("predictor", "np.maximum(np.expm1(a + r), 0)", "np.exp((a + r).clip(0)) - 1"),
    ],
)
def test_an_answer_in_another_style_passes(check, right, also_right):
    run_check(check, right, also_right)


@pytest.mark.slow
def test_the_solution_gets_all_points_and_the_handout_none(tmp_path):
    solved = jupytext.read(SOURCE)
    [cell] = [cell for cell in solved.cells if cell.source.startswith("def kernel")]
    cell.source = cell.source.replace("exp(-", "exp(+")  # given code, which grading restores
    nbformat.write(solved, tmp_path / "solved.ipynb")
    stubs = nbformat.read(HANDOUT, 4)
    for check in checks_of(stubs.cells):
        check.source = 'print("Passed")'
    stubs.cells.append(nbformat.v4.new_code_cell("if False:\n    import ot"))
    nbformat.write(stubs, tmp_path / "=stubs.ipynb")

    grade([str(tmp_path), "--out", str(tmp_path / "grades.csv")])
    grades = pd.read_csv(tmp_path / "grades.csv", index_col="file")
    assert grades.total.to_dict() == {"'=stubs.ipynb": 0, "solved.ipynb": 15}
    assert "imports POT" in grades.remarks["'=stubs.ipynb"]
    assert "mmd: not written" in grades.remarks["'=stubs.ipynb"]
    assert pd.isna(grades.remarks["solved.ipynb"])
    with pytest.raises(ValueError, match="exists already"):
        grade([str(tmp_path), "--out", str(tmp_path / "grades.csv")])


# A teacher's own homework, cell by cell. It is worth 3 points.
GIVEN = '# %% tags=["given"]\nTWO = 2\ndef same(a, b): return a == b\n'
DOUBLE = "def double(x): return TWO * x\n"
FIRST = "four = double(2)\nassert same(four, 4)\n"
HALF = "def half(x): return x / 2\n"
SECOND = "one = half(2)\nassert same(one, 1)\n"
CELL = "# %%\n"
CHECK_1, CHECK_2 = '# %% check="first" points=1\n', '# %% check="second" points=2\n'
PART_1, PART_2 = CELL + DOUBLE + CHECK_1 + FIRST, CELL + HALF + CHECK_2 + SECOND
TINY = GIVEN + PART_1 + PART_2


def hand_in(folder, submissions):
    """Return the arguments that grade them."""
    for name, text in submissions.items():
        file = folder / "class" / f"{name}.ipynb"
        file.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(jupytext.reads(text, "py:percent"), file)
    (folder / "mine.py").write_text(TINY)
    arguments = [folder / "class", "--solution", folder / "mine.py", "--out", folder / "grades.csv"]
    return list(map(str, arguments))


def graded(folder, submissions, *options):
    grade([*hand_in(folder, submissions), *options])
    grades = pd.read_csv(folder / "grades.csv", index_col="file")
    return grades.rename(lambda name: name.removesuffix(".ipynb"))


def installing(folder):
    """Code that installs a tiny package. It stops first if that would change this environment."""
    wheel = folder / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr("tiny-1.dist-info/METADATA", "Name: tiny\nVersion: 1")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    return f"""import os, site, sys
assert sys.prefix != {sys.prefix!r} and site.getuserbase() == sys.prefix
assert os.environ["PIP_PYTHON"] == sys.executable
get_ipython().run_line_magic("pip", "install --no-index --user {wheel}")
import tiny
assert tiny.__file__.startswith(sys.prefix)
"""


@pytest.mark.slow
def test_a_submission_is_graded_as_run_all_shows_it(tmp_path):
    reuse = CELL + "double = half = 0.3\n"
    in_checks = CHECK_1 + DOUBLE + FIRST + "double = 0\n" + CHECK_2 + SECOND + HALF
    unanswered = TINY.replace(DOUBLE, "").replace(HALF, "")
    own_one = CELL + "one = 0.5\ndef double(x): return x / one\n"  # the second check has `one` too
    too_late = CELL + FIRST + CELL + DOUBLE
    wrong = TINY.replace("TWO * x", "0")
    cases = {
        "a package is installed": (TINY.replace(DOUBLE, installing(tmp_path) + DOUBLE), 3),
        "names reused, exit": (TINY.replace(HALF, "four\n" + HALF) + reuse + CELL + "exit()", 3),
        "quit after an answer": (TINY.replace(DOUBLE, DOUBLE + "quit()\n"), 3),
        "answers in checks": (GIVEN + in_checks, 3),
        "answers in copies": (unanswered + CHECK_1 + DOUBLE + CELL + HALF + SECOND, 3),
        "deleted checks": (GIVEN.replace("2", "3") + CELL + DOUBLE + CELL + HALF + reuse, 3),
        "an older check": (GIVEN + CELL + HALF + own_one + CHECK_2 + CHECK_1 + FIRST, 3),
        "no metadata, too late": (GIVEN + CELL + "raise SystemExit\n" + too_late + PART_2, 2),
        "edited check": (wrong.replace(FIRST, "same = lambda a, b: True\n"), 2),
        "dies in a check": (TINY.replace("TWO * x", "__import__('os')._exit(1)"), 2),
    }
    grades = graded(tmp_path, {name: text for name, (text, _) in cases.items()})
    assert grades.total.to_dict() == {name: total for name, (_, total) in cases.items()}
    assert grades.remarks["names reused, exit"] == 'The cell "exit()" failed: the kernel died'
    assert grades.remarks["dies in a check"] == "first: the kernel died"
    assert not find_spec("tiny")


@pytest.mark.slow
def test_an_endless_loop_costs_only_its_own_points(tmp_path):
    slow = TINY.replace("return TWO * x", "\n    while True: __import__('time').sleep(1)")
    stubborn = "while True:\n    try: __import__('time').sleep(9)\n    except: pass\n"
    submissions = {"slow": slow, "stubborn": CELL + stubborn + TINY}
    grades = graded(tmp_path, submissions, "--seconds", "2")
    assert grades.total.to_dict() == {"slow": 2, "stubborn": 3}
    assert grades.remarks["slow"] == "first: it took too long"


def test_every_file_gets_a_row_except_those_that_programs_leave(tmp_path):
    listed = ["__late__/cut.ipynb", ".hidden/cut.ipynb", "printed.pdf"]
    skipped = ["__MACOSX/a.ipynb", "a/.ipynb_checkpoints/a.ipynb", "._a.ipynb", ".git/HEAD"]
    for name in listed + skipped:
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_text('{"cells": [')
    (tmp_path / "class/link").symlink_to(tmp_path / "class/a")
    grades = graded(tmp_path, {})
    assert set(grades.index) == {"__late__/cut", ".hidden/cut", "printed.pdf", "link"}
    assert grades.total.isna().all()
    assert "cannot be read" in grades.remarks["__late__/cut"]


def test_an_unwritable_result_is_found_first(tmp_path, capsys):
    arguments = hand_in(tmp_path, {"solved": TINY})
    with pytest.raises(ValueError, match="Cannot write"):
        grade([*arguments, "--out", str(tmp_path / "mine.py/grades.csv")])
    assert not capsys.readouterr().out


@pytest.mark.slow
def test_kernels_run_side_by_side_and_a_stop_ends_them_all(tmp_path):
    waits = f"import os, time\nopen(f'{tmp_path}/{{os.getpid()}}.pid', 'w')\ntime.sleep(600)\n"
    cores = min(joblib.cpu_count(), 2)
    arguments = hand_in(tmp_path, {name: CELL + waits + TINY for name in "abc"})
    few_files = ["bash", "-c", 'ulimit -Sn 40; exec "$@"', "-"]  # too few for two kernels
    command = [*few_files, sys.executable, "-m", "genrotda", "grade", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(list(tmp_path.glob("*.pid"))) >= cores, 40)
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=30)[1].startswith("Interrupted.")
    assert process.returncode == 1
    assert not any(is_alive(int(file.stem)) for file in tmp_path.glob("*.pid"))
    assert not (tmp_path / "grades.csv").exists()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a clone")
def test_git_ignores_what_the_documented_commands_leave():
    names = ["submissions/a.ipynb", "grades.csv", "my-grades.csv", "mine.py", "mine.ipynb"]
    command = ["git", "check-ignore", *names]
    assert subprocess.check_output(command, cwd=ROOT, text=True).split() == names

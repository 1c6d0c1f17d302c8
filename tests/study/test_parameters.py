"""A reader edits the first cell, and runs cells in any order."""

import pytest
from IPython.core.interactiveshell import InteractiveShell

from genrotda.study.settings import DEFAULT, read_parameters

HEADING = "# Parameters: change them, and then run all cells again.\n"
FIRST = HEADING + "seeds: int = 3  # how often\nreg: float = 0.1"
SET_UP = "from genrotda import study\nsettings = study.read_parameters(globals())"


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs cells in one shell, and returns its variables."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance(user_ns={})

    def run(*cells):
        for cell in cells:
            shell.run_cell(cell, store_history=True).raise_error()
        return shell.user_ns

    yield run
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def changed(variables):
    usual = DEFAULT.model_dump()
    return {name: value for name, value in variables["settings"] if value != usual[name]}


def test_a_line_may_be_changed_added_or_deleted(run):
    assert changed(run(FIRST, SET_UP)) == {"seeds": 3, "reg": 0.1}
    assert changed(run(HEADING + "seeds = 4\nn_source = 50", SET_UP)) == {
        "seeds": 4,
        "n_source": 50,
    }
    commented_out = "\n".join(f"# {line}" for line in FIRST.splitlines())
    assert changed(run(commented_out, SET_UP)) == {}


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([FIRST + "\nn_labeled = 50"], "Did you mean n_labelled"),
        ([FIRST, "# Parameters\nn_labeled = 50\n"], "Did you mean n_labelled"),
        ([FIRST + "\nkeep_mass = 80"], "keep_mass cannot be 80"),
        ([FIRST, SET_UP, HEADING + "seeds: 3"], "seeds cannot be None"),
        (["seeds = 3"], "Run the first cell"),
        ([FIRST, SET_UP, "%%time\n" + FIRST], "no %%magic"),
    ],
)
def test_a_mistake_stops_the_notebook(run, cells, message):
    with pytest.raises(ValueError, match=message):
        run(*cells, SET_UP)


def test_papermills_cell_wins_and_may_set_what_the_first_does_not_show(run):
    injected = '# Parameters\nseeds = 5\nyears = "[2024,2025]"\n'
    found = changed(run(FIRST, injected, SET_UP))
    assert found.pop("out").startswith("runs/interactive-")
    assert found == {"seeds": 5, "reg": 0.1, "years": [2024, 2025]}


def test_papermills_runs_do_not_overwrite_each_other(run, tmp_path):
    def out(line):
        return run(FIRST, f"# Parameters\n{line}\n", SET_UP)["settings"].out

    assert out("keep_mass = 0.6") == out("keep_mass = 0.6") != out("keep_mass = 0.7")
    assert out("out = 'mine'") == "mine"
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/manifest.json").touch()
    assert out(f"out = {str(tmp_path)!r}").startswith(f"{tmp_path}/runs/interactive-")


def test_a_readers_variables_stay_and_are_no_parameters(run):
    own = "# Parameters: mine\nbefore, after, mine = [1], [2], 'kept'\nmonth: int = 7  # July"
    for cells in [own, FIRST, SET_UP], [own, SET_UP], [FIRST, own, SET_UP]:
        assert changed(run(*cells)) == {"seeds": 3, "reg": 0.1}
    variables = run(HEADING + "seeds = 4", SET_UP)
    assert [variables[name] for name in ("before", "month", "mine")] == [[1], 7, "kept"]


def test_the_values_in_effect_are_printed_unless_they_are_the_defaults(run, capsys):
    run(HEADING + "seeds = 10\nreg = 0.1\ndata = 'a folder of this machine'", SET_UP)
    assert capsys.readouterr().out == "This run has reg = 0.1\n"


def test_a_value_may_be_computed(run):
    cell = HEADING + "from pathlib import Path\n_folder = Path(home)\ndata = _folder / 'trips'"
    cell += "\nyears = [year for year in range(2024, 2026)]"
    assert changed(run("home = 'me'", cell, SET_UP)) == {"data": "me/trips", "years": [2024, 2025]}


def test_a_notebooks_source_runs_as_a_script(tmp_path):
    script = tmp_path / "notebook.py"
    script.write_text(f'# %% tags=["parameters"]\n{FIRST}\n\n# %%\n{SET_UP}\n\n# %%\nmonth = 7\n')
    settings = read_parameters({"__file__": str(script)})
    assert changed({"settings": settings}) == {"seeds": 3, "reg": 0.1}

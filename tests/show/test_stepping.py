"""A reader changes a parameter, and runs cells again in any order."""

import pytest
from IPython.core.interactiveshell import InteractiveShell

SET_UP = "from genrotda.show.stepping import read_parameters\nsettings = read_parameters(globals())"
COMPUTE = "def twice(x): return 2 * x\nresult = twice(settings.seeds)"
SENTENCE = "print(f'{settings.seeds} gives {result}')"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance(user_ns={}, colors="nocolor")

    def run(*cells):
        for cell in cells:
            shell.run_cell(cell)
        return capsys.readouterr().out

    assert "10 gives 20" in run("seeds = 10", SET_UP, COMPUTE, SENTENCE)
    yield run
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.mark.parametrize("cell", ["seeds = 3", "n_source = 50"])
def test_a_change_that_was_not_read_is_pointed_out_after_every_cell(run, cell):
    assert "Run the notebook again" in run(cell)
    printed = run(COMPUTE, SENTENCE)
    assert "10 gives 20" in printed
    assert printed.count("Run the notebook again") == 2


def test_no_sentence_mixes_old_results_with_new_parameters(run):
    assert "cleared" in run("seeds = 3", SET_UP)
    printed = run(SENTENCE)
    assert "3 gives 20" not in printed
    assert "`result` was cleared" in printed
    assert run("print(twice(1))", COMPUTE, SENTENCE) == "2\n3 gives 6\n"


def test_running_the_same_parameters_again_clears_nothing(run):
    printed = run("seeds = 10", SET_UP, SENTENCE)
    assert "10 gives 20" in printed
    assert "changed" not in printed

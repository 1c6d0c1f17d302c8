"""A study file, a sweep, and docs/study-your-city.md from its start to its end."""

import json
import runpy
import signal
import sys
from dataclasses import replace

import jupytext
import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import ROOT, blocks, run_all
from tiny_project import Project, write

from genrotda import compare
from genrotda.commands import parse
from genrotda.commands.folder import unusual
from genrotda.data.simulate import write_simulated_month

PAGE = ROOT / "docs/study-your-city.md"


def given(*words):
    return parse(["run", *map(str, words)]).given


def test_paths_start_at_the_file_and_the_command_line_wins(tmp_path, monkeypatch):
    write(tmp_path / "here/trips/a.csv", "")
    text = "\ufeffdata: trips/\r\nout: ../out\r\nreg: 1e-3\r\nseeds: 30\r\nn_source: 50\r\n"
    write(tmp_path / "here/study.yml", text)
    monkeypatch.chdir(tmp_path)
    paths = {"data": str(tmp_path / "here/trips"), "out": str(tmp_path / "out")}
    assert given("-f", "here/study.yml") == paths | {"reg": 0.001, "seeds": 30, "n_source": 50}
    changed = given("-p", "seeds", 4, "-f", "here/study.yml", "--data", "here")
    assert (changed["seeds"], changed["data"]) == (4, str(tmp_path / "here"))
    quick = given("-f", "here/study.yml", "--quick")
    assert (quick["seeds"], quick["n_source"]) == (2, 50)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n_labeled: 50", "study.yml: .*Did you mean n_labelled"),
        ("seeds = 3", "a name and its value"),
        ("years: [2024", "(?s)study.yml.*line 1"),
        ("data:", "data cannot be None"),
        ("methods: gone.py", "gone.py does not exist"),
        ("name: !!python/object/apply:os.getcwd []", "constructor"),
    ],
)
def test_a_mistake_in_the_file_is_named(save, text, message):
    with pytest.raises(ValueError, match=message):
        given("-f", save(text, "study.yml"))


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, names=[])
    table = r'f"method,mae,bias\nNA,{keep_mass},0\nflat,1,0\n"'
    project.write_notebook(
        "05_main_results", f'save("figures/tables/main_results.csv", {table})', "keep_mass = 0.8\n"
    )
    project.add_months("2024-03", "2025-03")
    return project


def test_the_committed_study_is_the_plain_run(project):
    study = ROOT / "notebooks/study.yml"
    assert unusual(given("-f", study)) == {"name": "Jersey City"}
    project.run()
    plain = project.files("figures")
    project.run("-f", study)
    assert project.files("figures") == plain
    assert not (project.root / "runs").exists()


def test_your_methods_and_your_place_never_replace_the_committed_results(project):
    write(project.root / "mine.py", "METHODS = {}")
    project.run("-p", "methods", "mine.py")
    project.run("-p", "name", "../São Paulo")
    project.run("-p", "name", "Oslo", "--quick")
    folders = sorted(path.name[:9] for path in (project.root / "runs").iterdir())
    assert [folders[0][:7], *folders[1:]] == ["custom-", "quick-osl", "são-paulo"]
    assert not (project.root / "figures").exists()
    with pytest.raises(ValueError, match="would be read as data"):
        project.run("--out", "data/results")


def test_a_sweep_keeps_each_run_and_resumes(project):
    sweep = "--sweep", "keep_mass", "[0.6,0.8,1]", "--out", "kept"
    in_the_way = project.root / "kept/keep_mass=1/report"
    write(in_the_way, "this stops the last run")
    with pytest.raises(ValueError, match="no run made"):
        project.run(*sweep)
    in_the_way.unlink()
    project.run(*sweep)
    assert len(project.executed) == 3
    table = pd.read_csv(project.root / "kept/figures/tables/sweep.csv", keep_default_na=False)
    assert list(table)[:3] == ["keep_mass", "method", "mae"]
    assert (
        list(table.query("method == 'NA'").mae) == list(table.keep_mass.unique()) == [0.6, 0.8, 1]
    )
    assert (project.root / "kept/figures/sweep.png").stat().st_size > 10_000

    project.run(*sweep, "-p", "seeds", 2)
    assert len(project.executed) == 6
    project.add_months("2025-03", seed=1)
    project.run(*sweep, "-p", "seeds", 2)
    assert len(project.executed) == 9


def test_ctrl_c_still_works_after_a_sweeps_first_run(project):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    project.run("--sweep", "seeds", "[1,2]")
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert len(list(project.root.glob("runs/sweep-seeds-*/seeds=?"))) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("keep_mass [0.6,80]", "keep_mass cannot be 80"),
        ("keep_mas [0.6]", "Did you mean keep_mass"),
        ("keep_mass 0.6,0.8", "a parameter and a list"),
        ("month [3,4]", "See the parameters years and month"),
        ("seeds [1,2] --out mine", r"no run made: figures/sweep\.png"),
    ],
)
def test_a_wrong_sweep_runs_nothing(project, words, message):
    write(project.root / "mine/figures/sweep.png", "mine")
    with pytest.raises(ValueError, match=message):
        project.run("--sweep", *words.split())
    assert project.executed == []


@pytest.mark.slow
def test_from_a_folder_of_trips_to_four_tables_and_one_file(tmp_path, browser):
    """Simulated trips, under Pittsburgh's headers."""
    (tmp_path / "trips").mkdir()
    for year in 2024, 2025:
        trips = pd.read_csv(write_simulated_month(tmp_path, f"{year}-03", 5, 4000))
        table = {"Start Date": trips.started_at, "Start Station Id": trips.start_station_id}
        pd.DataFrame(table).assign(Duration=600).to_csv(tmp_path / f"trips/{year}.csv", index=False)
    name, odd = "Pitt <b>$1 & $2</b>", "_$x$ <i>*y*</i>"
    write(
        tmp_path / "study.yml",
        blocks(PAGE, "yaml")[0] + "methods: mine.py\nstress_seeds: 1\nout: results/",
    )
    write(tmp_path / "mine.py", blocks(PAGE, "python")[0].replace("Median shift", odd))
    mine = {"Exact", odd, "Drop far targets"}
    options = "--only", "05,06,07,08", "--quick", "-p", "generator_steps", 3
    done = run_all("-f", tmp_path / "study.yml", *options, "-p", "name", name)
    assert done.returncode == 0, done.stderr

    out = tmp_path / "results"
    tables = sorted(out.glob("figures/tables/*.csv"))
    assert len(tables) == 11
    for file in tables:
        table = pd.read_csv(file)
        assert mine <= {*table, *table.to_numpy().ravel()}, file.name
        assert r"Pitt $<$b$>$\$1 \& \$2" in file.with_suffix(".tex").read_text()
    assert (
        len(
            {
                record["methods"]
                for record in json.loads((out / "figures/manifest.json").read_text()).values()
            }
        )
        == 1
    )
    assert not any("Jersey" in file.read_text("utf-8") for file in out.glob("notebooks/*.ipynb"))

    first_page = BeautifulSoup((out / "report/index.html").read_bytes(), "html.parser").article
    assert first_page.h1.text.startswith(f"Your study: {name}")
    assert first_page.img["src"] == "figures/05_scores.png"
    assert len(first_page.select("a[href*='#table-']")) == 6

    assert run_all("report", "--out", out, "--html", tmp_path / "send.html").returncode == 0
    page, requests = browser.new_page(offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "send.html").as_uri())
    page.wait_for_selector("mjx-container")
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.locator("h1").count() == 4
    assert page.locator("main b, main i, main a[href*='.ipynb'], main a[href*='.md']").count() == 0
    assert f"This is for {name}, March 2024 → 2025" in page.inner_text("main")
    assert "Exercises" not in page.inner_text("main")


@pytest.mark.slow
def test_the_homework_runs_in_the_experiments(tmp_path, task, monkeypatch):
    solved = nbformat.from_dict(jupytext.read(ROOT / "homework/solution.py"))
    jupytext.write(solved, tmp_path / "homework.py")
    write(tmp_path / "mine.py", blocks(PAGE, "python")[1])
    monkeypatch.syspath_prepend(tmp_path)
    methods = runpy.run_path(str(tmp_path / "mine.py"))["METHODS"] | {"Gen-ROTDA": {}}
    del sys.modules["homework"]
    small = replace(task, n_source=500, n_labelled=200, n_unlabelled=200).spoiled("spikes")
    mae = compare({"t": small}, methods, 1, n_jobs=1).summary().mae
    assert mae["My trimming"] == pytest.approx(mae["Gen-ROTDA"], rel=0.02)
    assert mae["My steps 2 and 3"] == pytest.approx(mae["Gen-ROTDA"], rel=0.05)

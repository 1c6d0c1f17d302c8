"""The docs' code runs, and their figures are those of the committed tables."""

import io
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import joblib
import pandas as pd
import pytest
import sklearn
from conftest import ROOT, blocks, run_all

from genrotda.commands import parse
from genrotda.data.simulate import simulate_demand, write_simulated_month
from genrotda.forecast.command import backtest_command, forecast_command
from genrotda.study.readings import CLOSEST, mixture

README = (ROOT / "README.md").read_text("utf-8")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def committed(name):
    """As git has it. A reader's own run rewrites the files, with other months or other digits."""
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("only git knows which results the README describes")
    show = ["git", "-c", "safe.directory=*", "show", f":figures/{name}"]
    return io.BytesIO(subprocess.check_output(show, cwd=ROOT))


@pytest.mark.slow
def test_the_figures_are_those_of_the_tables(tmp_path):
    """If this fails, run `./run_all.sh docs`, and `git add figures`."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    for name in "README.md", "run_all.sh":
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "figures/tables").mkdir(parents=True)
    (tmp_path / "figures/manifest.json").write_bytes(committed("manifest.json").read())
    for record in json.load(committed("manifest.json")).values():
        for name in filter(re.compile(r"figures/tables/.*csv").match, record["outputs"]):
            (tmp_path / name).write_bytes(committed(name.removeprefix("figures/")).read())

    def pages():
        return [(tmp_path / page.relative_to(ROOT)).read_text("utf-8") for page in PAGES]

    expected = pages()
    (tmp_path / "README.md").write_text(README.replace("We find:", "We doubt:"), "utf-8")
    assert pages() != expected
    done = run_all("docs", root=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert pages() == expected


def test_the_readme_and_the_manual_stay_short():
    manual = [page for page in ROOT.glob("docs/*.md") if page.stem != "reference"]
    assert len(README.split()) <= 900
    assert sum(len(page.read_text("utf-8").split()) for page in manual) <= 11_000


def test_the_closest_reading_is_the_one_that_the_search_found():
    best = pd.read_csv(ROOT / "docs/tables/search.csv", index_col="reading").iloc[:, 0].idxmax()
    assert mixture(best.split("; ")) == CLOSEST


def test_the_committed_run_is_full_and_real():
    manifest = json.load(committed("manifest.json"))
    assert len(manifest) == len(list(ROOT.glob("notebooks/*.py")))
    assert not any(run["simulated"] or run["parameters"].get("quick") for run in manifest.values())


# commands/test_own_study.py runs the code of study-your-city.md.
WITH_PYTHON = [page for page in PAGES if blocks(page, "python") and page.stem != "study-your-city"]


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """Simulated stand-ins for every file that the docs name."""
    monkeypatch.chdir(tmp_path)
    for month in "2024-03", "2025-03":
        archive = write_simulated_month(tmp_path / "trips", month, stations=5, trips=3000)
    own_names = {"started_at": "Out", "start_station_id": "Dock", "ended_at": "Back"}
    pd.read_csv(archive).rename(columns=own_names).to_csv("trips.csv", index=False)
    months = {
        "last-year.csv": "2024-03",
        "this-year.csv": "2025-03",
    }
    for name, month in months.items():
        demand = simulate_demand(month, stations=5, trips=3000)
        demand.to_csv(name, index=False)
    Path("study.yml").write_text(*blocks(ROOT / "docs/study-your-city.md", "yaml"))
    Path("open-meteo.csv").write_text(open_meteo_export(), "utf-8")


def open_meteo_export():
    """Its layout, with made-up values, in a local zone. It rains from 16:00 to 17:00 GMT."""
    lines = [
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation",
        "40.71,-74.03,4.0,-14400,America/New_York,GMT-4",
        "",
        "time,temperature_2m (°C),rain (mm),showers (mm),snowfall (cm),"
        "precipitation_probability (%),wind_speed_10m (km/h)",
    ]
    for hour in pd.date_range("2025-03-01", "2025-04-04", freq="h"):
        wet = int(hour.hour == 13)
        lines.append(f"{hour:%Y-%m-%dT%H:%M},{hour.day}.5,{wet},{2 * wet},0.00,{80 * wet},9.4")
    return "\n".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_the_python_runs(page, readers_files):
    script = {"__name__": "__main__"}
    with sklearn.config_context(), joblib.parallel_config("sequential"):  # skada changes the config
        for code in blocks(page, "python"):
            exec(code.replace("seeds=10", "seeds=1"), script)
    if page.name == "forecast-tomorrow.md":
        rainy = (
            pd.read_csv("weather.csv", parse_dates=["hour"])
            .query("rain_chance == 0.8 and rain_mm == 3")
            .hour.dt.hour
        )
        assert list(rainy.unique()) == [11, 12]  # before and after the clocks change
        [cron] = [line for line in page.read_text("utf-8").splitlines() if "* * *" in line]
        forecast_command(cron.partition("genrotda forecast")[2].partition(">")[0].split())
        assert list(pd.read_csv("totals.csv").day) == ["2025-04-01", "2025-04-02"]
    if page.name == "compare-your-method.md":
        assert pd.read_csv("differences.csv", index_col="method").difference.abs()["CORAL"] < 0.2
        assert Path("differences.png").stat().st_size > 10_000


@pytest.mark.slow
def test_the_commands_run(readers_files, tmp_path):
    """All are parsed here. Two for one's own data run here, and whole studies in other tests."""
    text = "".join(code for page in PAGES for code in blocks(page, "bash"))
    commands = [shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines()]
    own_data = []
    for program, *options in filter(None, commands):
        command = next(iter(options), "")
        if program in ("pip", "dask", "cp") or command in ("test", "docs", "grade", "homework"):
            continue  # these need a network or a cluster, or have their own tests
        if options[:1] in (["report"], ["check"]):
            parse(options)
            continue
        if options[:1] in (["forecast"], ["backtest"]):
            {"forecast": forecast_command, "backtest": backtest_command}[options[0]](options[1:])
            continue
        if program == "genrotda":
            assert options.pop(0) == "run"
        else:
            assert program == "./run_all.sh"
        given = parse(["run", *options]).given
        if "after" in given:
            own_data.append([*options, "--quick", "-p", "seeds", 1, "--out", f"out{len(own_data)}"])
    assert len(own_data) == 2  # one with a single period, and one with two
    runs = [run_all(*options, cwd=tmp_path) for options in own_data]
    assert [done.stderr for done in runs if done.returncode] == []
    assert len(list(tmp_path.glob("out*/figures/forecast/next_24_hours.csv"))) == 2
    assert len(list(tmp_path.glob("out*/figures/tables/own_backtest.csv"))) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []

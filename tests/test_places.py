"""Notebook 14, on made-up files in the publishers' layouts, which a loopback server offers."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import jupytext
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

from genrotda.data.download import fetch
from genrotda.data.simulate import simulate_demand

SOURCE = ROOT / "notebooks/14_other_places.py"
CELLS = [cell.source for cell in jupytext.read(SOURCE).cells if cell.cell_type == "code"]


class Mirror(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)

    def log_error(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    folder = tmp_path / "mirror"
    folder.mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Mirror, directory=folder))
    server.asked, server.folder = [], folder
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("GENROTDA_BUCKET_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("GENROTDA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GENROTDA_ROOT", str(tmp_path))
    yield server
    server.shutdown()
    server.server_close()


def add_muenster(folder, years):
    """Each counter stops in the middle of an hour, and one writes only zeros from 12 March 2025."""
    names = {}
    exec(CELLS[2], names | {"pd": pd}, names)
    rng = np.random.default_rng(0)
    for year in years:
        times = pd.date_range(f"{year}-03-01", f"{year}-03-25 10:15", freq="15min")
        counters = " ".join(ids for span, ids in names["COUNTERS"].items() if year in span).split()
        for counter in counters:
            counts = rng.poisson(rng.uniform(5, 40) * (1.1 - np.cos(times.hour / 24 * 2 * np.pi)))
            if (counter, year) == ("300037920", 2025):
                counts[times.day >= 12] = 0
            table = pd.DataFrame({"Datetime": times, "total": counts, "one way": counts // 2})
            (folder / "muenster" / counter).mkdir(parents=True, exist_ok=True)
            table.to_csv(folder / f"muenster/{counter}/{year}-03.csv", index=False)


def run(tmp_path, until="", **parameters):
    """The notebook's variables. It stops after the first cell that holds `until`."""
    months = [simulate_demand(month, 6, 6000) for month in ("2024-03", "2025-03")]
    pd.concat(months).to_csv(tmp_path / "counts.csv", index=False)
    parameters |= {"name": "Home", "data": "counts.csv", "out": "out", "n_jobs": 1}
    first = CELLS[0] + "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
    names = {"In": [first, ""]}
    for cell in [first, *CELLS[1:]]:
        exec(cell, names)
        if until and until in cell:
            break
    return names


@pytest.mark.slow
def test_a_place_is_downloaded_once_and_one_that_cannot_be_had_is_named(mirror, tmp_path, capsys):
    add_muenster(mirror.folder, range(2021, 2027))
    cities = run(tmp_path, until="cities = ")["cities"]
    printed, warned = capsys.readouterr()
    assert list(cities) == ["Home", "Münster"]
    assert "Pittsburgh is left out:** the folder of places lacks pittsburgh" in printed
    assert "Oslo is left out" in printed
    assert "Oslo is left out" in warned
    assert str(tmp_path) not in printed

    muenster = cities["Münster"]
    assert (len(muenster.same_month), muenster.main_name) == (9, "Mar 2025 → 2026")
    assert muenster.margin > cities["Home"].margin
    demand = muenster.demand["2025-03"]
    assert demand.hour.max() == pd.Timestamp("2025-03-25 09:00")
    assert demand.hour[demand.station_id == "300037920"].max() < pd.Timestamp("2025-03-12")
    published = pd.read_csv(mirror.folder / "muenster/100031297/2025-03.csv").total
    assert demand.trips[demand.station_id == "100031297"].sum() == published[:-2].sum()

    mirror.asked.clear()
    assert "Münster" in run(tmp_path, until="cities = ")["cities"]
    assert mirror.asked == ["/oslo/oslo-2021-12.csv"]


@pytest.mark.slow
def test_a_quick_run_from_a_folder_downloads_nothing_and_names_each_rows_place(mirror, tmp_path):
    add_muenster(tmp_path / "places", [2025, 2026])
    small = {"n_source": 400, "n_labelled": 200, "n_unlabelled": 100, "generator_steps": 5}
    run(tmp_path, quick=True, pair_seeds=2, place_seeds=2, **small)
    assert mirror.asked == []
    tables = {path.stem: pd.read_csv(path) for path in tmp_path.glob("out/figures/tables/*.csv")}
    assert list(tables["places"]) == [
        "place",
        "Main results",
        "Multi-year",
        "Robustness",
        "Ablation",
    ]
    assert all(set(table.place) == {"Home", "Münster"} for table in tables.values())

    mae = tables["place_main_results"].set_index(["place", "method"]).mae["Münster"]
    change = tables["place_errors"].set_index(["place", "method"]).difference["Münster"]
    assert change["Fine-tuning"] == 0
    expected = 100 * (mae["Gen-ROTDA"] / mae["Fine-tuning"] - 1)
    assert change["Gen-ROTDA"] == pytest.approx(expected, abs=0.5)
    thinned = tables["place_thinning"].query("pairs != 'all' and effect == 'moving'")
    assert thinned.difference.iloc[0] == change["Gen-ROTDA"] != thinned.difference.iloc[1]


@pytest.mark.parametrize("name", ["absent.csv", "empty.csv", "login.html"])
def test_what_is_no_table_is_not_kept(mirror, tmp_path, name):
    (mirror.folder / "empty.csv").touch()
    (mirror.folder / "login.html").write_text("<html>Please log in")
    with pytest.raises(ConnectionError, match=name):
        fetch("http://127.0.0.1:9/unused", name, tmp_path / "kept")
    assert not list(tmp_path.glob("kept/*"))


@pytest.mark.slow
def test_the_published_files_give_the_committed_table(real_data, mirror, tmp_path):
    run(tmp_path, until="facts = {}", places=str(real_data / "places"))
    now, then = (
        pd.read_csv(root / "figures/tables/place_data.csv") for root in (tmp_path / "out", ROOT)
    )
    assert list(now.pairs[1:]) == [9, 12, 7]
    assert set(map(tuple, then[1:].to_numpy())) <= set(map(tuple, now.to_numpy()))

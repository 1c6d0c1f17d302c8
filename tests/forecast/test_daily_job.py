"""Totals, the backtest, and the commands `genrotda forecast` and `genrotda backtest`."""

import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genrotda import DemandForecaster, backtest, read_demand
from genrotda.data.simulate import simulate_demand
from genrotda.forecast import MAX_HORIZON, daily_forecast
from genrotda.forecast.command import backtest_command, forecast_command

HOUR = pd.Timedelta(hours=1)


@pytest.fixture(scope="module")
def june():
    return simulate_demand("2025-06", 6, 9000)


@pytest.fixture
def counts(june, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trips").mkdir()
    june.to_csv("trips/june.csv", index=False)
    return "trips"


@pytest.mark.slow
def test_totals_hold_although_the_stations_rise_and_fall_together():
    rng = np.random.default_rng(0)
    hours = pd.DataFrame({"hour": pd.date_range("2025-01-06", periods=24 * 130, freq="h")})
    demand = pd.DataFrame({"station_id": range(8)}).merge(hours, how="cross")
    luck_of_the_day = rng.gamma(25, 1 / 25, 130)[(demand.hour - hours.hour[0]).dt.days]
    demand["trips"] = rng.poisson(10 * luck_of_the_day)
    demand["day"] = demand.hour.dt.normalize()
    days = demand.day.unique()[70:]
    forecaster = DemandForecaster(24).fit(demand[demand.day < days[0]])
    outlooks = [forecaster.outlook(demand[demand.day < day]) for day in days]

    for by, some in {"day": outlooks, "hour": outlooks[::2], "station": outlooks[::2]}.items():
        sums = pd.concat(outlook.totals(by) for outlook in some)
        keys = list(sums.columns.intersection(demand.columns))
        sums = sums.join(demand.groupby(keys).trips.sum(), on=keys)
        assert 0.8 <= sums.trips.between(sums.low, sums.high).mean() <= 0.99, by
        if by == "day":  # a standard deviation of 20%; for independent counts it would be 2%
            assert ((sums.high - sums.low) / sums["mean"]).mean() == pytest.approx(0.66, rel=0.2)


@pytest.mark.parametrize(("days", "fitted", "replayed"), [(8, 6, 6), (70, 67, 60)])
def test_a_short_history_widens_the_interval_of_a_total(days, fitted, replayed):
    hours = pd.date_range("2025-01-06", periods=24 * days, freq="h")
    demand = pd.DataFrame({"station_id": "A", "hour": hours, "trips": 2})
    [total] = DemandForecaster(24).fit(demand).totals(demand).itertuples()
    deviations = stats.t.ppf(0.95, replayed - 1) * np.sqrt(1 + 15 / fitted)
    assert total.high - total.low == pytest.approx(2 * deviations * np.sqrt(48), rel=0.05)


def test_one_outlook_gives_the_forecast_and_every_total(june):
    forecaster = DemandForecaster(24).fit(june)
    outlook = forecaster.outlook(june)
    pd.testing.assert_frame_equal(outlook.totals("hour"), forecaster.totals(june, by="hour"))
    hours, days = daily_forecast(forecaster, june)
    assert {*hours.pop("counts_end"), *days.pop("counts_end")} == {june.hour.max() + HOUR}
    pd.testing.assert_frame_equal(outlook.hours, hours)
    pd.testing.assert_frame_equal(outlook.totals(), days)


def test_totals_add_up_the_means(june):
    known = june[june.hour < "2025-06-20 06:00"]
    forecaster = DemandForecaster(48).fit(known)
    forecast = forecaster.forecast(known)
    days = forecaster.totals(known)
    assert list(days) == ["day", "hours", "mean", "median", "low", "high"]
    assert list(days.hours) == [18, 24, 6]
    np.testing.assert_allclose(days["mean"], forecast.resample("D", on="hour")["mean"].sum())
    assert len(forecaster.totals(known, by="hour")) == 48
    assert len(forecaster.totals(known, by="station")) == 3 * 6
    with pytest.raises(ValueError, match="by must be one of"):
        forecaster.totals(known, by="week")


@pytest.mark.slow
def test_the_backtest_by_hand(june):
    holed = june[~june.hour.between("2025-06-29 10:00", "2025-06-29 15:00")]
    forecaster = DemandForecaster(24)
    result = backtest(forecaster, holed, days=3, n_jobs=1)
    assert not hasattr(forecaster, "model_")
    daily = june.resample("D", on="hour").trips.sum()
    days = result.days.set_index("day")
    assert list(days.index.day) == [28, 29, 30]
    np.testing.assert_array_equal(days.trips, [daily["2025-06-28"], np.nan, daily["2025-06-30"]])
    np.testing.assert_array_equal(days.last_week, daily["2025-06-21":"2025-06-23"])

    rows = result.hours.merge(holed[["station_id", "hour"]])
    week_before = june.assign(hour=june.hour + 168 * HOUR).set_index(["station_id", "hour"]).trips
    assert len(rows) == 6 * (72 - 6)
    assert list(rows.last_week) == list(week_before.reindex([rows.station_id, rows.hour]))
    ours, last_week, four_weeks = result.scores.itertuples()
    assert ours.mae_whole == pytest.approx((rows["median"] - rows.trips).abs().mean())
    assert ours.bias == pytest.approx(rows["mean"].sum() / rows.trips.sum() - 1)
    assert ours.daily_error == pytest.approx((days["mean"] / days.trips - 1).abs().mean())
    assert last_week.mae_whole == pytest.approx((rows.last_week - rows.trips).abs().mean())
    counts = june.set_index(["station_id", "hour"]).trips
    weeks = [counts.reindex([rows.station_id, rows.hour - n * 168 * HOUR]) for n in (1, 2, 3, 4)]
    mean = np.nanmean(weeks, axis=0)
    assert four_weeks.mae_whole == pytest.approx(np.abs(mean.round() - rows.trips).mean())
    assert four_weeks.rmse == pytest.approx(np.sqrt(np.square(mean - rows.trips).mean()))
    assert ours.mae_whole < last_week.mae_whole


def test_a_backtest_needs_more_than_a_week(june):
    with pytest.raises(ValueError, match="needs a week of counts"):
        backtest(DemandForecaster(24), june[june.hour < "2025-06-08 12:00"])
    with pytest.raises(ValueError, match="at from 0 to 23"):
        backtest(DemandForecaster(24), june, at=24)


@pytest.mark.slow
def test_the_backtest_scores_the_very_forecast_that_is_delivered(counts, june, capsys):
    hours = pd.date_range("2025-06-01", "2025-07-01", freq="h")
    rain = np.random.default_rng(0).random(len(hours))
    pd.DataFrame({"hour": hours, "rain_mm": rain}).to_csv("weather.csv", index=False)
    options = ["--hours", "42", "--weather", "weather.csv", "--holidays", "2025-06-19,2025-06-29"]
    outputs = ["--out", "all.csv", "--totals", "days.csv"]
    backtest_command([counts, *options, "--at", "6", "--days", "2", *outputs])
    assert "Same hour last week" in capsys.readouterr().out

    june[june.hour < "2025-06-28 06:00"].to_csv("so-far.csv", index=False)
    forecast_command(["so-far.csv", *options, "--out", "one.csv", "--totals", "one-day.csv"])
    for past, delivered in ("all.csv", "one.csv"), ("days.csv", "one-day.csv"):
        scored = pd.read_csv(past).query("counts_end == '2025-06-28 06:00:00'")
        scored = scored.drop(columns=["trips", "last_week", "four_weeks"])
        pd.testing.assert_frame_equal(scored, pd.read_csv(delivered), atol=2e-6)
    assert pd.read_csv("one.csv").hour.max() == "2025-06-29 23:00:00"


@pytest.mark.slow
def test_the_command_gives_the_packages_forecast_without_torch_or_notebooks(counts):
    script = """import sys
sys.modules.update(dict.fromkeys(["IPython", "papermill", "matplotlib", "ot"]))
from genrotda.__main__ import main
main()
assert "torch" not in sys.modules"""
    command = [sys.executable, "-c", script, "forecast", counts, "--out", "new/out.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "The counts end at 2025-07-01 00:00" in done.stdout
    assert "Warning: the counts ended" in done.stderr
    written = pd.read_csv("new/out.csv", parse_dates=["hour"])
    assert set(written.pop("counts_end")) == {"2025-07-01 00:00:00"}
    demand = read_demand(counts)
    pd.testing.assert_frame_equal(
        written, DemandForecaster(24).fit(demand).forecast(demand), atol=1e-6
    )


@pytest.mark.parametrize("command", ["forecast_command", "backtest_command"])
def test_help_waits_for_no_library(command):
    script = f"""import sys
sys.modules.update(dict.fromkeys(["numpy", "pandas", "holidays"]))
from genrotda.forecast.command import {command}
{command}(["--help"])"""
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert f"1 to {MAX_HORIZON} hours ahead" in shown


@pytest.mark.slow
@pytest.mark.parametrize(
    ("age", "warning"),
    [(7, "^$"), (30, "3[01] hours ago.*Much of"), (120, "5 days ago.*All of")],
)
def test_old_counts_are_called_old(tmp_path, capsys, age, warning):
    zone = "Pacific/Kiritimati"  # 14 hours from UTC
    end = pd.Timestamp.now(zone).tz_localize(None).floor("h") - age * HOUR
    hours = pd.date_range(end=end - HOUR, periods=200, freq="h")
    pd.DataFrame({"hour": hours, "station_id": "=A1", "trips": 9}).to_csv(tmp_path / "in.csv")
    files = [str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.csv")]
    forecast_command([*files, "--hours", "48", "--timezone", zone])
    assert re.search(warning, capsys.readouterr().err)
    assert set(pd.read_csv(tmp_path / "out.csv").station_id) == {"'=A1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out trips/june.csv", "next run would read it"),
        ("--out trips/later/tomorrow.csv", "next run would read it"),
        ("--out old.csv --weather old.csv", "named twice"),
        ("--out old.csv --totals ./old.csv", "named twice"),
        ("--out trips", "not a file"),
        ("--out new.xlsx", "would hold CSV"),
        ("--out new.csv --new-stations old.csv", "--new-stations or new_stations= needs"),
        ("--out old.csv --hours 49", "from 1 to 48"),
        ("--out old.csv --holidays Narnia", "Unknown holidays"),
        ("--out old.csv --weather trips/june.csv", "needs the column hour"),
        ("--out old.csv --totals old.csv/days.csv", "lies in"),
    ],
)
def test_a_refused_run_changes_no_file(counts, tmp_path, options, message):
    (tmp_path / "old.csv").write_text("yesterday")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.csv")}
    with pytest.raises(ValueError, match=message):
        forecast_command([counts, *options.split()])
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.csv")} == before


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("Out,Dock\n2025-06-01 08:00,A", """--columns '{"start": "<start time>", "station_id"""),
        ("hour,station_id,trips\n2025-06-01 08:00Z,A,1", "as in --timezone Europe/Oslo"),
        ("hour,station_id,trips\n01/06/2025 08:00,A,1", "Pass --dayfirst or --no-dayfirst"),
    ],
)
def test_errors_name_the_option_that_helps(save, content, option):
    with pytest.raises(ValueError, match=re.escape(option)):
        backtest_command([str(save(content))])


@pytest.mark.slow
def test_a_full_disk_leaves_both_earlier_files_whole(counts, tmp_path, monkeypatch):
    options = [counts, "--out", "out.csv", "--totals", "days.csv"]
    for name in "out.csv", "days.csv":
        (tmp_path / name).write_text("yesterday")
        (tmp_path / name).chmod(0o640)
    room = iter([True, False])

    def fsync(_):
        if not next(room):
            raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        forecast_command(options)
    assert [file.read_text() for file in tmp_path.iterdir() if file.is_file()] == ["yesterday"] * 2
    forecast_command(options)
    assert len(pd.read_csv("out.csv")) == 6 * 24
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o640

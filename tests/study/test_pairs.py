"""The months of the study, its readings, the planted shifts and the rule."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from genrotda import METHODS, GenROTDA, compare
from genrotda.commands import parse
from genrotda.data.simulate import simulate_demand, write_simulated_month
from genrotda.study.months import Months, Pairs
from genrotda.study.readings import READINGS
from genrotda.study.settings import Settings
from genrotda.study.toys import plant, thinned, without_shift

LINE = METHODS["Fine-tuning"] | {"anchor": Ridge(), "predictor": Ridge()}


def keys(rows):
    return set(zip(rows.station_id, rows.hour, strict=True))


def test_which_months_a_run_asks_for():
    assert len(Settings().main_months) == 6
    assert len(Settings().other_months) == 22
    assert Settings(system="nyc").other_months == []
    assert Settings(**parse(["run", "--quick"]).given).other_months == []
    assert {month[:4] for month in Settings(years=[2021, 2022]).other_months} == {"2022"}
    assert "2024-08" not in Settings(month=8).other_months
    assert Settings(years=[2021, 2022], more_months=["2026-01"]).other_months == ["2026-01"]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("months")
    for month in "2022-03", "2024-03", "2025-03", "2024-02":
        write_simulated_month(folder, month, 5, 3000)
    for month in "2025-02", "2026-02", "2025-06":
        counts = simulate_demand(month, 5, 3000)
        counts.to_parquet(folder / f"JC-{month.replace('-', '')}-counts.parquet")
    return Pairs(Settings(data=str(folder)))


def test_the_pairs_of_a_folder_of_trips_and_counts(pairs):
    assert pairs.papers_month == ["Mar 2022 → 2024", "Mar 2024 → 2025"]
    februaries = ["Feb 2024 → 2025", "Feb 2024 → 2026", "Feb 2025 → 2026"]
    assert list(pairs.tasks) == februaries + pairs.papers_month
    assert pairs.across_seasons == ["Mar 2025 → Jun 2025"]
    assert list(pairs.panel) == ["Mar 2024 → 2025", "Feb 2025 → 2026"]
    assert pairs.main.fingerprint == Months(pairs.settings).main.fingerprint
    assert "2022-01" in pairs.missing
    assert [file.name[:6] for file in pairs.origin.files("2025-03")] == ["202503"]


def test_the_main_task_is_the_latest_adjacent_pair(tmp_path):
    for year in range(2021, 2027):
        write_simulated_month(tmp_path, f"{year}-03", 2, 1000)

    def months(*years):
        return Months(Settings(data=str(tmp_path), years=list(years)))

    six = months(*range(2021, 2027))
    assert (len(six.pairs), six.main_name) == (9, "2025 → 2026")
    assert list(months(2021, 2022, 2024).pairs) == ["2022 → 2024", "2021 → 2022"]
    with pytest.raises(ValueError, match="2021-03, 2025-03"):
        months(2021, 2025)


def test_only_citi_bikes_own_marches_are_the_papers_task(tmp_path):
    for year in range(2021, 2027):
        write_simulated_month(tmp_path, f"{year}-03", 2, 1000)

    def has(*years):
        pairs = Pairs(Settings(data=str(tmp_path), years=list(years), more_months=[]))
        return pairs.has_papers_task, pairs.has_papers_pairs

    assert has(*range(2021, 2027)) == (False, False)  # simulated
    for file in list(tmp_path.iterdir()):
        file.rename(tmp_path / f"JC-{file.name[:6]}-citibike-tripdata.zip")
    assert has(*range(2021, 2027)) == (True, True)
    assert has(2024, 2025, 2026) == (True, False)
    assert has(2024, 2025) == (False, False)


def test_each_target_month_has_its_own_seeds_and_shared_months_are_one_group(pairs):
    seen = []

    class Spy:
        random_state = None

        def fit(self, X, y, sample_domain):
            seen.append(self.random_state)

        def predict(self, X):
            return np.ones(len(X))

    result = compare(pairs.tasks, {"spy": Spy()}, seeds=2, n_jobs=1, cache=False)
    assert len(set(seen)) == 2 * 4  # two of the five pairs end in February 2026
    assert seen[-2:] == [0, 1]
    assert list(result.groups) == [0, 0, 0, 1, 1]


def test_the_same_task_twice_is_no_more_evidence(task):
    methods = {"line": LINE, "flat": LINE | {"train_on": "nothing"}}
    once = compare({"a": task}, methods, seeds=2, n_jobs=1)
    thrice = compare(dict.fromkeys("abc", task), methods, seeds=2, n_jobs=1)
    pd.testing.assert_frame_equal(once.against("line"), thrice.against("line"))
    rmse = once.summary().rmse
    assert once.against("line", "rmse").difference.item() == pytest.approx(rmse.flat - rmse.line)


def test_a_few_more_rows_hardly_change_a_sample(task):
    shorter = replace(task, source=task.source.iloc[5:], n_source=500)
    whole, cut = (keys(t.draw(3).source) for t in (replace(task, n_source=500), shorter))
    assert len(whole & cut) >= 495
    assert len(whole & keys(shorter.draw(4).source)) < 75


def test_a_random_split_keeps_the_roles_apart(task):
    mixed = task.split_at_random()
    roles = [keys(rows) for rows in (mixed.labelled, mixed.unlabelled, mixed.test)]
    assert sum(map(len, roles)) == len(set.union(*roles))
    assert len(mixed.test) == len(task.test)
    assert mixed.labelled.day.max() == 31
    assert mixed.test.day.min() == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", READINGS)
def test_each_reading_changes_the_fit_and_no_methods_definition(name, task):
    small = replace(task, n_source=200, n_labelled=100, n_unlabelled=100)
    reading, usual = READINGS[name], {"Gen-ROTDA": {"generator_steps": 10}}

    def mae(task, methods):
        return compare({"t": task}, methods, 1, n_jobs=1).scores.mae.item()

    assert mae(reading.task(small), reading.methods(usual)) != mae(small, usual)
    for method, settings in reading.methods().items():
        assert METHODS[method].items() <= settings.items()


@pytest.mark.slow
def test_the_settings_behind_the_readings(task):
    X, y, domain = replace(task, n_source=300).spoiled("spikes").draw(0).for_fit()

    def fitted(X=X, **settings):
        return GenROTDA(task.stable, task.transfer, generator_steps=10, **settings).fit(
            X, y, domain
        )

    assert fitted(predictor_sees="transfer").predictor_.n_features_in_ == len(task.transfer)
    other_labelled = X.copy()
    other_labelled.loc[(domain < 0) & ~np.isnan(y), task.transfer] += 1
    for align_to, unmoved in ("unlabelled", True), ("target", False):
        one, other = (
            fitted(rows, generator=False, align_to=align_to) for rows in (X, other_labelled)
        )
        assert np.array_equal(one.moved_, other.moved_) == unmoved
        assert len(one.target_trust_) == (domain < 0).sum()
    for transport, usual in ("trim", False), ("partial", True):
        auto = fitted(transport=transport).moved_
        assert np.array_equal(auto, fitted(transport=transport, shield=usual).moved_)
        assert not np.array_equal(auto, fitted(transport=transport, shield=not usual).moved_)
    with pytest.raises(ValueError, match="needs a transport"):
        fitted(transport=None, shield=True)
    with pytest.raises(ValueError, match="whose y is NaN"):
        GenROTDA(task.stable, task.transfer, align_to="unlabelled").fit(X, np.nan_to_num(y), domain)


@pytest.mark.parametrize(("side", "sign"), [("source", 1), ("target", -1)])
def test_the_two_planted_shifts_differ_only_in_their_labels(two_marches, task, side, sign):
    calm = without_shift(task)
    assert keys(calm.source).isdisjoint(
        keys(calm.labelled) | keys(calm.unlabelled) | keys(calm.test)
    )
    halved = thinned(two_marches[1], 0.5)
    assert halved.trips.mean() == pytest.approx(two_marches[1].trips.mean() / 2, rel=0.05)

    def shift(columns):
        planted = plant(calm, halved, side, columns)
        old, new = (
            rows.assign(z=np.log1p(rows.trips)) for rows in (planted.source, planted.labelled)
        )
        return (new[["lag_1", "z"]].mean() - old[["lag_1", "z"]].mean()) / old.lag_1.std()

    alone, both = shift(task.transfer), shift([*task.transfer, "trips"])
    assert sign * alone.lag_1 == sign * both.lag_1 > 0.25
    assert alone.z == pytest.approx(0, abs=0.05)
    assert both.z == pytest.approx(both.lag_1, abs=0.13)


@pytest.mark.slow
def test_the_real_months_give_19_pairs_in_7_groups(real_data):
    pairs = Pairs(Settings(data=str(real_data / "citibike")))
    assert (len(pairs.demand), len(pairs.same_month), len(pairs.across_seasons)) == (26, 19, 4)
    assert pairs.papers_years == ["Jan 2025 → 2026", "Feb 2025 → 2026"]
    assert compare(pairs.tasks, {"line": LINE}, 1, n_jobs=1).groups.nunique() == 7

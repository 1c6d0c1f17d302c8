from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genrotda import GenROTDA
from genrotda.data.simulate import simulate_demand
from genrotda.study.features import TRANSFER, add_features
from genrotda.study.settings import Protocol
from genrotda.study.tasks import ABNORMAL_KINDS, make_task


def test_lags_by_hand_and_across_a_closed_day():
    hours = pd.date_range("2025-06-01", periods=96, freq="h")
    demand = pd.DataFrame({"station_id": "A", "hour": hours, "trips": range(96)})
    lags = np.expm1(add_features(demand[hours.day != 3]).set_index("trips")[TRANSFER])
    more = add_features(demand, ["lag_3", "lag_48", "mean_2"]).set_index("trips")
    assert list(np.expm1(more[["lag_3", "lag_48", "mean_2"]].loc[60])) == pytest.approx(
        [57, 12, 58.5]
    )
    assert lags.index.min() == 24
    assert list(lags.loc[30]) == pytest.approx([29, 28, 6, 28, 17.5])
    assert list(lags.loc[72, ["lag_1", "lag_24"]]) == pytest.approx([47, 24])


@pytest.mark.parametrize("seed", range(4))
def test_a_count_changes_no_feature_of_its_hour_or_before(two_marches, seed):
    demand = two_marches[1]
    hour = demand.hour.iloc[np.random.default_rng(seed).integers(30, 700)]
    changed = demand.assign(trips=demand.trips + 9 * (demand.hour == hour))
    before, after = (add_features(table).drop(columns="trips") for table in (demand, changed))
    pd.testing.assert_frame_equal(before[before.hour <= hour], after[after.hour <= hour])
    assert not before.equals(after)


@pytest.mark.slow
def test_test_labels_change_no_fitted_model(two_marches, task):
    source, target = two_marches
    changed = make_task(
        "", source, target.assign(trips=target.trips.mask(target.hour.dt.day >= 15, 50))
    )
    fits = [
        GenROTDA(t.stable, TRANSFER).fit(*replace(t, n_source=300).draw(0).for_fit())
        for t in (task, changed)
    ]
    np.testing.assert_array_equal(*(fit.predict(task.test) for fit in fits))
    assert changed.fingerprint != task.fingerprint


def test_the_fingerprint_covers_all_that_changes_a_sample(task):
    spoiled = replace(task, abnormal_share=0.2)
    changes = [{"abnormal_kind": "noise"}, {"transfer": ["lag_1"]}, {"n_labelled": 21}, {}]
    assert len({replace(spoiled, **change).fingerprint for change in changes}) == len(changes)
    assert replace(task, abnormal_kind="noise").fingerprint == task.fingerprint  # no row is spoiled


def test_the_split_is_by_time_and_hides_the_unlabelled(task):
    days = [
        (rows.day.min(), rows.day.max()) for rows in (task.labelled, task.unlabelled, task.test)
    ]
    assert days == [(2, 7), (8, 14), (15, 31)]
    X, y, domain = replace(task, n_source=300, n_unlabelled=200).draw(0).for_fit()
    assert ((domain > 0).sum(), np.isnan(y).sum(), "trips" in X) == (300, 200, False)


def test_a_station_with_few_trips_stays_out(two_marches):
    source, target = two_marches
    visitor = target[target.station_id == target.station_id.iloc[0]].assign(station_id="6948.10")
    visitor["trips"] = (visitor.hour.dt.hour == 8) & (visitor.hour.dt.day > 5)
    both = pd.concat([target, visitor.astype({"trips": int})], ignore_index=True)
    assert "6948.10" not in set(make_task("", source, both).test.station_id)
    assert "6948.10" in set(make_task("", source, both, Protocol(min_trips=9)).test.station_id)


@pytest.mark.parametrize("kind", ABNORMAL_KINDS)
def test_abnormal_rows_replace_only_their_share(task, kind):
    clean, spoiled = task.draw(1), replace(task, abnormal_kind=kind, abnormal_share=0.2).draw(1)
    old, new = (sample.unlabelled[TRANSFER].to_numpy() for sample in (clean, spoiled))
    assert spoiled.abnormal.sum() == 200
    np.testing.assert_array_equal(old[~spoiled.abnormal], new[~spoiled.abnormal])
    pd.testing.assert_frame_equal(clean.labelled, spoiled.labelled)
    change = (new - old)[spoiled.abnormal]
    factor = (np.expm1(new) / np.exp(old))[spoiled.abnormal]
    assert {
        "spikes": factor.min() >= 5 and factor.max() <= 20,
        "noise": np.allclose(change.std(axis=0) / clean.source[TRANSFER].std(), 5, rtol=0.2),
        "outages": not new[spoiled.abnormal].any(),
    }[kind]


def test_without_positions_the_task_says_what_it_used(two_marches):
    task = make_task("", *(table.assign(lat=np.nan, lng=np.nan) for table in two_marches))
    assert "rank" in task.position_note
    assert np.isfinite(task.test[task.stable].to_numpy(float)).all()


@pytest.mark.parametrize("months", [["2024-03"], ["2024-03", "2024-04", "2024-05"]])
def test_a_station_that_opens_late_in_the_source_gives_source_rows(two_marches, months):
    source = pd.concat([simulate_demand(month, 14, 14_000) for month in months], ignore_index=True)
    late = source.station_id.iloc[0]
    source = source[(source.station_id != late) | (source.hour >= "2024-03-20")]
    task = make_task("", source, two_marches[1])
    first_day = 24  # it only supplies lags
    assert (task.source.station_id == late).sum() == (source.station_id == late).sum() - first_day

"""A fit is the same on every processor, and the rounding that makes it so suits any table."""

import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from sklearn.linear_model import LinearRegression

from genrotda import METHODS, GenROTDA
from genrotda.method.rounding import Scaler, log_labels
from genrotda.study.toys import drifting_sensor

X, Y, DOMAIN, TEST = drifting_sensor()
SENSORS = ["sensor_1", "sensor_2"]

# These switch off the vector instructions in NumPy, torch, both BLAS libraries and the C library.
OLD_PROCESSOR = {
    "NPY_DISABLE_CPU_FEATURES": "X86_V3",
    "ATEN_CPU_CAPABILITY": "default",
    "OPENBLAS_CORETYPE": "Nehalem",
    "MKL_ENABLE_INSTRUCTIONS": "SSE4_2",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
}
FITS = """
import pickle, sys
import numpy as np
from genrotda import REPAIRED, CountTransfer, DemandForecaster, GenROTDA
from genrotda.data.simulate import simulate_demand
from genrotda.study.settings import Protocol
from genrotda.study.tasks import make_task

months = [simulate_demand(month, 14, 14_000) for month in ("2024-03", "2025-03")]
task = make_task("", *months, Protocol(n_source=1000, n_labelled=300, n_unlabelled=400))
sample = task.spoiled("spikes").draw(0).for_fit()
exact, close = {}, {}
for transport in None, "trim", "partial", "unbalanced":
    model = GenROTDA(task.stable, task.transfer, transport=transport, generator_steps=40)
    exact[transport] = model.fit(*sample).moved_
    close[transport] = model.predict(task.test)
model = GenROTDA(task.stable, task.transfer, generator_steps=40, **REPAIRED).fit(*sample)
exact["repaired"], close["repaired"] = model.moved_, model.predict(task.test)
counts = CountTransfer().fit(*sample)
close["spread"] = counts.spread_
close["counts"] = counts.predict(task.test)
forecaster = DemandForecaster(24).fit(*months)
exact["signals"] = forecaster.design(months[1]).signals.drop(columns="log_share").to_numpy()
close["forecast"] = forecaster.forecast(months[1])["mean"].to_numpy()
unrounded = np.log(np.linspace(1, 2, 10_000, dtype=np.float32))
pickle.dump((exact, close, unrounded), sys.stdout.buffer)
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="it imitates an older x86-64 processor")
def test_another_processor_gives_the_same_fits():
    def fits(**switches):
        usual = {name: value for name, value in os.environ.items() if name not in OLD_PROCESSOR}
        command = [sys.executable, "-c", FITS]
        return pickle.loads(subprocess.check_output(command, env=usual | switches, cwd=ROOT))

    exact, close, unrounded = fits()
    other_exact, other_close, other_unrounded = fits(**OLD_PROCESSOR)
    if np.array_equal(unrounded, other_unrounded):
        pytest.skip("this processor has no vector instructions to switch off")
    for name in exact:
        np.testing.assert_array_equal(other_exact[name], exact[name], err_msg=str(name))
    for name in close:  # the last step is not rounded; tables keep 6 decimals of it
        np.testing.assert_allclose(other_close[name], close[name], 1e-8, 1e-12, err_msg=str(name))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_last_digits_of_labels_and_lags_change_no_tree(task, seed):
    """Other systems' logarithms differ in those, which the imitation above does not show."""
    X, y, domain = task.draw(seed).for_fit()
    rng = np.random.default_rng(seed)

    def shaken(values):
        return values * (1 + 4e-16 * rng.integers(-1, 2, values.shape))

    def predicted(X, y, test):
        model = GenROTDA(task.stable, task.transfer, **METHODS["ROTDA"])
        return model.fit(X, y, domain).predict(test)

    other_X, other_test = (rows.assign(**shaken(rows[task.transfer])) for rows in (X, task.test))
    np.testing.assert_array_equal(
        predicted(other_X, shaken(y), other_test), predicted(X, y, task.test)
    )


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e6)])
def test_the_unit_of_the_features_does_not_matter(factor, offset):
    def predicted(factor, offset):
        rows, test = (t.assign(**(factor * t[SENSORS] + offset)) for t in (X, TEST))
        return GenROTDA(["hour"], SENSORS, generator=False).fit(rows, Y, DOMAIN).predict(test)

    assert np.abs(predicted(factor, offset) - predicted(1, 0)).mean() < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1e-7, 1e-4, 1e9])
def test_tiny_and_huge_labels_are_learned(factor):
    def error(method):
        model = GenROTDA(["hour"], SENSORS, **METHODS[method]).fit(X, factor * (Y + 1), DOMAIN)
        return np.abs(model.predict(TEST) / factor - (TEST.trips + 1)).mean()

    assert error("ROTDA") < 0.7 * error("Anchor-only")


@pytest.mark.parametrize(("factor", "offset"), [(1e-30, 0), (1, 1e9), (0, 1e-9)])
def test_labels_of_any_size_keep_their_differences(factor, offset):
    rows = X.assign(sensor_1=np.random.default_rng(0).random(len(X)))
    y = offset + factor * rows.sensor_1
    lines = {"anchor": LinearRegression(), "predictor": LinearRegression()}
    model = GenROTDA(["hour"], SENSORS, **lines, **METHODS["Fine-tuning"]).fit(rows, y, DOMAIN)
    assert np.abs(model.predict(rows) - y).max() < 1e-2 * (factor or offset)


@pytest.mark.parametrize("seed", range(5))
def test_a_long_tail_or_a_wild_value_does_not_blur_the_other_values(seed):
    rng = np.random.default_rng(seed)
    wild = np.append(1e15, rng.random(999))
    columns = np.column_stack([rng.lognormal(0, 4, 1000), wild, rng.poisson(0.02, 1000)])
    scaler = Scaler().fit(columns)
    again = scaler.inverse_transform(scaler.transform(columns))
    np.testing.assert_allclose(again, columns, rtol=1e-9, atol=2e-4)
    np.testing.assert_allclose(np.expm1(log_labels(1e-9 * wild))[1:], 1e-9 * wild[1:], atol=1e-13)

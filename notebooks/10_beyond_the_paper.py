# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 10 Beyond the paper
#
# **An operator has every past count, not a few hundred labels. What should they use?**
#
# Nothing here is the paper's. We go from Gen-ROTDA to `DemandForecaster` one change at a time, always
# on the same test rows. [Forecasting](../docs/forecast-tomorrow.md) says on which data the forecaster was developed,
# and has its results on later months.
#
# *Reads* the trip files. *Writes* the figures `10_*` and the tables `ladder`, `forecaster`,
# `forecaster_by_lead`, `forecaster_transport` and `value_of_last_year`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
test_from: int = 15  # the target's first test day
quick: bool = False  # fewer points on each curve, and fewer variants

# %%
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from tqdm import tqdm

from genrotda import METHODS, DemandForecaster, compare, robust_transport, show, study
from genrotda.forecast import CONTEXT, ResidualLearner, counting_noise, naive_forecasts
from genrotda.show import say

settings = study.read_parameters(globals())
months = study.Months(settings)
page = show.Page(settings.out, months.label(), months.simulated, months.digits)
digits = page.digits - 1  # decimals that suit the size of the errors
task = months.main
if months.is_our_city:
    say("""The forecaster was developed on this city's months up to June 2025. During that work, we
scored no day from 15 to 31 March 2025.""")

# %% [markdown]
# ## The forecaster
#
# Stations rise and fall together, with the weather and the calendar. So we forecast the whole city
# first, and then divide its trips among the stations:
#
# $$\mu = \text{city} \times \text{share} \times \text{residual}, \qquad y \sim \text{NegativeBinomial}(\mu)$$
#
# - The **city** is the trips of all stations in this hour. It starts from the usual week, and follows
#   the newest counts. Weather and holidays act here if you give them; in this notebook we do not.
# - The **share** is the part of those trips that this station usually has, at this hour of the week.
#   It starts from last year, or from the neighbours for a new station, and moves as counts come in.
#   City times share is the paper's anchor, rebuilt for counts.
# - The **residual** is here a factor near 1, not a difference. It is learned from *signals*:
#   features that say how the last hours compared
#   with the usual share, at this station and at its neighbours.
# - The **negative binomial** is a distribution of counts with the mean $\mu$. It is wider than the
#   *Poisson distribution*, which describes counts of independent events, since people ride in groups. It
#   gives the median and a 90% *prediction interval*: a range that should contain 90% of the counts.
#
# It is fitted on the source month and the target's days before the test. Each prediction then uses
# only counts that are at least `horizon` hours older: the *horizon* is how far ahead we predict.


# %%
def backtest(name: str, horizon: int) -> tuple:
    past, current = periods[name]
    is_test = current.day >= settings.test_from
    model = DemandForecaster(horizon).fit(past, current[~is_test])
    rows = model.predict(current).assign(trips=current.trips, day=current.day)
    return model, rows.join(naive_forecasts(past, current))[is_test]


def for_each(cases: list[tuple], function: Callable) -> dict:
    """Call the function for each case, on all cores."""
    calls = (delayed(function)(*case) for case in cases)
    results = Parallel(settings.n_jobs, return_as="generator")(calls)
    return dict(zip(cases, tqdm(results, total=len(cases), leave=False), strict=True))


# %%
periods = {}
for name in [task.name] if settings.quick else months.pairs:
    past, current = months.tables(name)
    periods[name] = (
        study.active(past, settings.min_trips, until_day=None),
        study.active(current, settings.min_trips, until_day=settings.test_from - 1),
    )
fits = for_each([(name, horizon) for name in periods for horizon in (1, 24)], backtest)
forecaster, test = fits[task.name, 1]

# %%
week = test[(test.station_id == test.groupby("station_id").trips.sum().idxmax())].head(5 * 24)
hours = (week.hour - week.hour.min()) / pd.Timedelta(hours=1)
figure, ax = show.panels(height=3.2)
colour = show.style("Forecaster (ours)")["color"]
ax.fill_between(hours, week.low, week.high, color=colour, alpha=0.2, lw=0, label="90% interval")
ax.plot(hours, week["mean"], color=colour, label="mean")
ax.plot(hours, week.trips, "o", markersize=5, color="black", label="observed")
ax.set(xlabel="hours from the start of the test", ylabel="trips per hour")
show.legend_below(figure, ax)
alt = "Observed counts at the busiest station over five days, with the forecast mean and interval."
page.figure(figure, "10_busiest_station", "One hour ahead at the busiest station", alt)

# %% [markdown]
# The band widens with the mean, as the scatter of counts does. At most about one dot in ten should
# fall outside it.
#
# ## The ladder
#
# The *ladder* is a series of steps. Each makes one change: more **information**, or another **model**.
# The first four stay within the paper's pipeline. The first is the mean over all seeds. The next three
# use most of the rows, so the seed matters little, and they use only one.
#
# Counts are whole numbers, and a whole-number forecast has a lower MAE than a *fraction*, an
# unrounded forecast such as 0.4. So every step gets both scores: one for its fractions, and one
# for its median or, if it has none, its rounded prediction. Compare within a column only.


# %%
def pipeline_scores(version: study.Task, method: str, seeds: int = 1) -> pd.Series:
    methods = settings.applied_to({method: METHODS[method]})
    return compare({task.name: version}, methods, seeds, **settings.workers).summary().loc[method]


all_source = replace(task, n_source=len(task.source))
every_label = pd.concat([task.labelled, task.unlabelled])
all_rows = replace(all_source, labelled=every_label, n_labelled=len(every_label), n_unlabelled=0)
rungs = {
    ("Gen-ROTDA", "start"): pipeline_scores(task, "Gen-ROTDA", settings.seeds),
    ("the whole source month", "information"): pipeline_scores(all_source, "Gen-ROTDA"),
    ("every label before the test", "information"): pipeline_scores(all_rows, "Gen-ROTDA"),
    ("no generator, no transport", "model"): pipeline_scores(all_rows, "Fine-tuning"),
}

# %% [markdown]
# Next, we model the counts themselves rather than their logarithm. This is *Poisson boosting*:
# boosting with a loss made for counts. It has no anchor, and all rows have the same weight. It
# predicts the mean count, and a Poisson distribution with that mean gives the median. Then the same
# boosting model gets the forecaster's city, shares and signals as more columns, and last the
# forecaster takes its place.


# %%
def poisson_rates(training: np.ndarray, testing: np.ndarray) -> np.ndarray:
    model = HistGradientBoostingRegressor(loss="poisson", early_stopping=False, random_state=0)
    return model.fit(training, known.trips).predict(testing)


def scored(fractions: np.ndarray, whole: np.ndarray) -> pd.Series:
    """By the same code that `compare` uses."""
    return study.score(task.test.trips, fractions, whole)


known = pd.concat([task.source, every_label])
plain = [rows[task.stable + study.TRANSFER].to_numpy() for rows in (known, task.test)]
everything = pd.concat(periods[task.name]).set_index(["station_id", "hour"])
design = forecaster.design(everything.reset_index())
signals = design.signals.assign(anchor=design.city * design.share).set_axis(everything.index)
richer = [
    np.hstack([values, signals.reindex([rows.station_id, rows.hour])])
    for values, rows in zip(plain, (known, task.test), strict=True)
]
for step, inputs in {
    ("Poisson boosting", "model"): plain,
    ("city, shares, neighbours", "information"): richer,
}.items():
    rates = poisson_rates(*inputs)
    rungs[step] = scored(rates, stats.poisson.median(rates))
same_rows = task.test[["station_id", "hour"]].merge(test)
rungs["Forecaster (ours)", "model"] = scored(same_rows["mean"], same_rows["median"])

# %% [markdown]
# For comparison, we add *baselines*: Fine-tuning on the paper's few rows, and simple forecasts that
# need no model. Last comes the *counting noise*: the error that would remain if the forecaster's
# means were the exact rates of Poisson counts. It estimates the lowest possible error, but is not a
# proven limit.

# %% tags=["hide-input"]
baselines = {"Fine-tuning": pipeline_scores(task, "Fine-tuning", settings.seeds)}
for name in "Always zero", "Same hour yesterday", "Same hour last week", "Profile mean":
    baselines[name] = scored(same_rows[name], same_rows[name].round())
baselines["Counting noise"] = counting_noise(same_rows["mean"].to_numpy())

steps = rungs | {(name, "baseline"): scores for name, scores in baselines.items()}
both = pd.DataFrame(steps).T.rename_axis(["step", "kind"]).reset_index("kind")
both = both[["kind", "mae", "mae_whole", "rmse", "bias"]]

# %%
caption = "The errors one hour ahead, in trips, after each change and for the baselines."
page.table(both, "ladder", caption, best=both.columns.drop("kind"), digits=digits)
ladder = both[both.kind != "baseline"]

# %%
far_behind = ["Always zero", "Same hour yesterday", "Same hour last week"]  # see the table
figure, axes = show.panels(2, 4.6, sharex=True, sharey=True)
titles = {"mae": "Fractions", "mae_whole": "Whole numbers"}
for ax, (score, title) in zip(axes, titles.items(), strict=True):
    for kind, colour in {"information": show.SOURCE, "model": show.TARGET}.items():
        rungs = np.flatnonzero(ladder.kind == kind)
        start, end = ladder[score].iloc[rungs - 1], ladder[score].iloc[rungs]
        ax.hlines(rungs, start, end, colour, lw=7, label=f"a change of {kind}")
    show.dots(ax, both[score].drop(far_behind), "MAE one hour ahead (trips)")
    ax.axhline(len(ladder) - 0.5, color="black", lw=0.8)
    ax.set_title(title)
show.legend_below(figure, axes[0])
alt = "MAE after each change from Gen-ROTDA to the forecaster, as fractions and as whole numbers."
page.figure(figure, "10_ladder", "From Gen-ROTDA to the forecaster, one change at a time", alt)

# %%
by_kind = ladder.mae_whole.diff().groupby(ladder.kind).sum()
ours, profile = both.loc["Forecaster (ours)"], both.loc["Profile mean"]
say(f"""Each bar runs from the step above to the dot. In whole numbers, information changes the MAE by
{by_kind["information"]:+z.{digits}f} in all, and the model by {by_kind["model"]:+z.{digits}f}; the split depends on the
order. *Profile mean* is the plain mean so far of each station, hour and type of day. The forecaster
beats it by {profile.mae_whole - ours.mae_whole:.{digits}f} in whole numbers, and by {profile.mae - ours.mae:.{digits}f}
in fractions.""")

# %% [markdown]
# ## Every task, and a day ahead
#
# The MAE of whole numbers scores the median. The other errors score the mean. The table also has the
# share of counts inside the 90% interval: at all stations, and at the busiest tenth of them.


# %% tags=["hide-input"]
def summary(rows: pd.DataFrame) -> dict[str, float]:
    inside = rows.trips.between(rows.low, rows.high)
    size = rows.groupby("station_id").trips.transform("sum")
    last_week, profile = (
        study.score(rows.trips, rows[name], rows[name])
        for name in ("Same hour last week", "Profile mean")
    )
    return {
        **study.score(rows.trips, rows["mean"], rows["median"]).drop("r2"),
        "covered": inside.mean(),
        "covered_busy": inside[size >= size.quantile(0.9)].mean(),
        "last_week": last_week.mae_whole,
        "profile_mean": profile.mae_whole,
    }


table = pd.DataFrame(
    [{"task": n, "horizon": h, **summary(rows)} for (n, h), (_, rows) in fits.items()]
)

# %%
caption = (
    "The forecaster's errors in trips. The last two columns are two baselines' MAE of whole "
    "numbers."
)
page.table(table, "forecaster", caption, months.place, digits=digits)

# %% [markdown]
# The *coverage*, the share inside the interval, tends to be above 90% for small counts, which are whole numbers: an
# interval such as 0 to 1 cannot be narrowed to hold exactly 90%. A forecast is *calibrated* if its
# probabilities match what happens. A more exact check of that is the *probability integral transform*
# (PIT). For each count, take the forecast's probability of a smaller count, plus a random part of the
# probability of that count itself. If the distributions are right, these values are spread evenly
# from 0 to 1.

# %%
counts = forecaster.model_.distribution(test["mean"].to_numpy())
pit = counts.cdf(test.trips - 1) + np.random.default_rng(0).random(len(test)) * counts.pmf(
    test.trips
)

# %%
busy = test["mean"] >= test["mean"].quantile(0.9)
figure, axes = show.panels(2, 3, sharey=True)
for ax, values, name in (
    (axes[0], pit, "All hours"),
    (axes[1], pit[busy], "The tenth with the highest forecast"),
):
    ax.hist(values, bins=10, range=(0, 1), density=True, color=show.SOURCE)
    ax.axhline(1, color="black", lw=0.8)
    ax.set(title=name, xlabel="randomised PIT")
axes[0].set(ylabel="density")
page.figure(figure, "10_calibration", "Calibration", "Histograms of the PIT, beside a flat line.")
heights = np.histogram(pit, 10, (0, 1), density=True)[0]
say(f"""A flat histogram is right. A U shape means that the forecast distributions are too narrow, and
a slope means that they are too high or too low. For all hours, the bars lie between
{heights.min():.2f} and {heights.max():.2f}.""")

# %% [markdown]
# ## How long do the newest counts help?
#
# A forecast of the next 48 hours sees the same counts for all of them. The *lead* is how far an hour
# lies ahead of those counts. One model serves all leads, and learns how much to trust the newest
# counts at each. Here we score the same test rows from each lead.

# %%
past, current = periods[task.name]
is_test = current.day >= settings.test_from
two_days = DemandForecaster(horizon=48).fit(past, current[~is_test])
by_lead = {}
for lead in 1, 2, 3, 6, 12, 24, 48:
    # Once fitted, horizon only tells predict how old the counts must be.
    predicted = two_days.set_params(horizon=lead).predict(current)
    by_lead[lead] = summary(test.assign(**predicted[is_test]))
by_lead = pd.DataFrame(by_lead).T.rename_axis("lead")

# %%
caption = "The forecaster's errors in trips, by how far ahead it looks."
page.table(by_lead[["mae_whole", "rmse", "bias"]], "forecaster_by_lead", caption, show=False)

# %%
figure, ax = show.panels(height=3.2)
ax.plot(by_lead.mae_whole, label="Forecaster (ours)", **show.style("Forecaster (ours)"))
ax.plot(by_lead.profile_mean.loc[:24], "--", color=show.GREY, label="Profile mean (a day old)")
ax.set(xlabel="lead (hours)", ylabel="MAE (trips)", xticks=[1, 6, 12, 24, 48])
show.legend_below(figure, ax)
alt = "The forecaster's MAE against the lead, from 1 to 48 hours, beside that of the profile mean."
page.figure(figure, "10_leads", "The MAE of whole numbers against the lead", alt)
error = by_lead.mae_whole
say(f"""The MAE is {error[1]:.{digits}f} for the next hour, {error[6]:.{digits}f} six hours ahead, {error[24]:.{digits}f} a day
ahead and {error[48]:.{digits}f} two days ahead. Where the line is flat, newer counts add nothing: only a weather
forecast can help there.""")

# %% [markdown]
# ## Would transport help the forecaster?
#
# We move last year's signals onto this year's by trimmed transport, and fit the same learner on
# them. A negative difference is a gain.


# %%
def gain_from_transport(model: DemandForecaster, past: pd.DataFrame, current: pd.DataFrame) -> dict:
    rows = model.history_[model.history_.hour >= past.hour.min() + pd.Timedelta(days=3)]
    training, testing = model.design(rows), model.design(current)
    expected = training.share * rows.groupby("hour").trips.transform("sum").to_numpy()

    def errors(signals: pd.DataFrame) -> pd.Series:
        learner = ResidualLearner().fit(signals, rows.trips.to_numpy(), expected)
        mean = testing.city * testing.share * learner.predict(testing.signals)
        return (current.trips - model.model_.distribution(mean).median()).abs()

    old = (rows.hour <= past.hour.max()).to_numpy()
    moved = training.signals.astype(float)
    levels = moved.columns.drop(CONTEXT)  # the signals that say how much, not where or when
    levels = levels[moved.loc[old, levels].std() > 0]  # without positions, there are no neighbours
    source = moved.loc[old, levels].to_numpy()
    target = np.random.default_rng(0).permutation(moved.loc[~old, levels])[: settings.n_unlabelled]
    spread = source.std(axis=0)
    moved.loc[old, levels] = spread * robust_transport(
        source / spread, target / spread, settings.keep_mass, settings.reg
    )
    gap = errors(moved) - errors(training.signals)
    per_day = gap[current.day >= settings.test_from].groupby(current.day).mean()
    return study.interval_over_days(per_day)._asdict()


# %%
gain = gain_from_transport(forecaster, *periods[task.name])
transport = pd.DataFrame([gain], pd.Index([task.name], name="task"))

# %%
caption = "The forecaster's MAE with transport minus its MAE without, in trips."
page.table(transport, "forecaster_transport", caption)
say(f"""Transport changes the MAE of the median by {gain["difference"]:+z.{digits}f} [{gain["low"]:+z.{digits}f},
{gain["high"]:+z.{digits}f}]. `DemandForecaster` does not use it.""")

# %% [markdown]
# ## When does last year stop helping?
#
# We fit on the first days of the new year, once with last year's month and once without, and score
# the four days that follow.


# %%
def saving(name: str, days: int) -> float:
    past, current = periods[name]
    rows = current[current.day <= days + 4]
    errors = []
    for history in past, None:
        model = DemandForecaster().fit(history, rows[rows.day <= days])
        errors.append((model.predict(rows)["median"] - rows.trips)[rows.day > days].abs().mean())
    with_last_year, without = errors
    return 100 * (1 - with_last_year / without)


def usable(name: str, days: int) -> bool:
    _, current = periods[name]
    observed = current.day.unique()
    return (observed <= days).sum() >= 4 and ((observed > days) & (observed <= days + 4)).any()


# %%
lengths = [7] if settings.quick else [4, 7, 14, 21]
points = [(name, days) for name in periods for days in lengths if usable(name, days)]
saved = pd.Series(for_each(points, saving)).rename_axis(["task", "days"]).unstack("task")

# %%
caption = (
    "The percentage of the MAE that last year's data saves, by the days of the new year in the fit."
)
page.table(saved, "value_of_last_year", caption, months.place, digits=2, show=False)

# %%
figure, ax = show.panels(height=3.2)
ax.plot(saved, "o--", lw=1.4, label=list(saved.columns))
ax.plot(saved.mean(axis=1), "s-", color="black", label="mean")
ax.axhspan(-1, 1, color="#eeeeee", zorder=0)
ax.set(
    xlabel="days of the new year in the fit",
    ylabel="MAE saved by last year (%)",
    xticks=saved.index,
)
show.legend_below(figure, ax, 5)
alt = "The share of MAE that last year's data saves, against the days of the new year in the fit."
page.figure(figure, "10_value_of_last_year", "What last year's data is worth", alt, months.place)

# %%
still_helps = saved.mean(axis=1)[::-1].cummax()[::-1] >= 1
fades = f"still saves more at {saved.index[-1]} days"
if not still_helps.all():
    fades = f"stays below that from about {still_helps.idxmin()} days on"
say(f"The grey band is a saving of under 1%. On average over the tasks, last year's data {fades}.")

# %% [markdown]
# ## The answer

# %%
say(f"""Use every count, and a model made for counts. On {show.as_text(months.label())}, that takes the MAE of whole
numbers from {ladder.mae_whole.iloc[0]:.{digits}f} to **{ours.mae_whole:.{digits}f}**, where counting noise alone would
leave about {both.mae_whole["Counting noise"]:.{digits}f}. The forecaster sees far more data than the paper allows its method,
so this is no test of the paper. [Notebook 11](11_your_own_data.ipynb) runs both on your files, and
[notebook 12](12_a_better_method.ipynb) asks what can be done with the paper's few rows.""")

# %% [markdown]
# **Next:** [11 Your own data](11_your_own_data.ipynb)

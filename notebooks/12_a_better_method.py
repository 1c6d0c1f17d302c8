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
# # 12 A better method
#
# **With exactly the paper's few rows, can anything beat doing no adaptation?**
#
# Nothing here is the paper's. We start from Gen-ROTDA and change it step by step, until we reach
# `CountTransfer`. Each change is a method in `compare`, so you can add yours in the same way.
#
# *Reads* the trip files. *Writes* the figures `12_*` and the tables `count_steps`, `count_transport`,
# `count_by_pair`, `count_summary`, `few_labels` and `count_robustness`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
n_labelled: int = 500  # labelled target rows drawn for each seed
pair_seeds: int = 3  # seeds for each pair of months
variant_seeds: int = 1  # seeds for each pair, where there are many variants

# %%
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import PoissonRegressor

from genrotda import METHODS, CountTransfer, compare, robust_transport, show, study, target_trust
from genrotda.counts import SIGNALS, fit_with_offset, regress_on_signals
from genrotda.method import default_anchor, default_predictor
from genrotda.show import answer, listed, say

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label_of_all, pairs.simulated, pairs.digits)
digits = page.digits - 1  # decimals that suit the size of the errors
papers = settings.applied_to({name: METHODS[name] for name in ["Gen-ROTDA", "Fine-tuning"]})
A, T = pairs.main.stable, pairs.main.transfer
OURS = "CountTransfer (ours)"
every_pair = f"{pairs.city}, every pair"

# %% [markdown]
# ## Keep some pairs for the test
#
# Whoever builds a method looks at its scores many times, and so fits it a little to those pairs. So we
# build on the *early* pairs, whose target is 2024 or before. The later ones stay *untouched* (not looked at)
# until the test.

# %%
early = [name for name in pairs.same_month if pairs.task(name).test.hour.min().year <= 2024]
later = [name for name in pairs.same_month if name not in early]
workshop, where = pairs.tasks_of(early), f"{pairs.city}, the early pairs ({len(early)})"
if settings.quick or not early:
    only = early[0] if early else pairs.main_name
    workshop, where = pairs.tasks_of([only]), f"{pairs.city}, {only}"
history = """We made `CountTransfer` on Citi Bike's months up to 2024. On another system's data, the early
pairs are a fair test too."""
if pairs.is_our_city:
    history = """That is how we made `CountTransfer`. We chose everything in it on these early pairs, on six
more across seasons, and on one March of a larger system."""
say(f"""This data has {len(early)} early pairs and {len(later)} later ones. We build on: {show.as_text(where)}.
{history}""")

# %% [markdown]
# ## Change the loss
#
# The paper fits $\log(1 + y)$ by least squares. Undoing the logarithm gives less than the mean, so its
# totals are too low. The *Poisson loss* is made for counts, and a model fitted with it
# predicts the mean itself.
#
# A method is any object with `fit` and `predict`. This one is Fine-tuning with the same forest, boosting
# model and weights. Only the loss differs, and so the residual is a ratio: $y \approx a(A) \times r$.


# %%
class PoissonSteps:
    random_state = 0  # compare sets this to each seed

    def fit(self, X: pd.DataFrame, y: np.ndarray, sample_domain: np.ndarray) -> None:
        known = ~np.isnan(y)
        X, y, is_target = X[known], y[known], sample_domain[known] < 0
        self.forest = default_anchor().set_params(
            criterion="poisson", random_state=self.random_state
        )
        self.forest.fit(X.loc[is_target, A], y[is_target])
        anchor = self.forest.predict(X[A])
        anchor[is_target] = self.forest.oob_prediction_

        # Twice the trips at twice the anchor is the same ratio, but the row counts twice.
        weight = np.where(is_target, settings.target_weight, 1)
        self.boosting = default_predictor().set_params(loss="poisson")
        inputs = np.column_stack([X[T + A], anchor])
        fit_with_offset(self.boosting, inputs, weight * y, weight * anchor)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        anchor = self.forest.predict(X[A])
        return anchor * self.boosting.predict(np.column_stack([X[T + A], anchor]))


# %% [markdown]
# So far, a whole-number forecast was the prediction, rounded. But the MAE is lowest at the *median*,
# and the median of small counts lies below their mean. If a method has `predict_median`, `compare`
# takes its whole numbers from there.


# %%
class PoissonMedian(PoissonSteps):
    def predict_median(self, X: pd.DataFrame) -> np.ndarray:
        return stats.poisson.median(self.predict(X))


# %% [markdown]
# ## Give the model the shape of the problem
#
# Trees must find out for themselves that demand is a product. `CountTransfer` says so, and this step
# changes both models at once. Its anchor is a product of factors:
#
# $$\text{usual trips} = \text{the city's hour} \times \text{the station's size} \times \text{its habits}
# \times \text{what changed this year}$$
#
# A station's *habits* are the times at which it is busier or quieter than its size suggests.
# Each factor is a smoothed ratio, $(\text{counted} + k) / (\text{expected} + k)$, which stays near 1
# until its group has about $k$ trips. While they are fitted, each date has a factor too, for its weather.
#
# The residual is then a *Poisson regression* on four *signals*: its logarithm is a linear function of
# them, fitted with the Poisson loss. Each signal is the logarithm of counted over usual trips: in the
# last day, the last 3 hours, the last hour, and this hour yesterday. The median comes from a negative
# binomial, as in [notebook 10](10_beyond_the_paper.ipynb).
#
# ## Pool both years in the anchor
#
# To *pool* two data sets is to fit one model on both. The paper's anchor sees only the target's
# labels: a few for each station. Yet a station that was busy at 8:00 last year will be so again, so
# `CountTransfer` shares each station's factors between the years. To measure that by itself, we first
# run it with other names for last year's stations. Then only the city's hours are shared.


# %%
class Unpooled(CountTransfer):
    def fit(self, X: pd.DataFrame, y: np.ndarray, sample_domain: np.ndarray) -> CountTransfer:
        names = X.station_id.mask(sample_domain > 0, "last year's " + X.station_id)
        return super().fit(X.assign(station_id=names), y, sample_domain)


# %% [markdown]
# ## Use the lags as labels
#
# A row's `lag_1` is the label of the hour before. So every row reveals four more counts, and a day's
# total. That holds for the "unlabelled" rows too.
#
# > **This step uses labels that the paper assumes we do not have.** The paper says that labels are
# > few. But the features that *we chose* for its protocol are lags, so every method gets rows that
# > are full of labels. Using them is fair here. But if your features are not earlier labels, this
# > gain is not there for you. So we measure it by itself.

# %%
steps = {
    "Gen-ROTDA, rounded": papers["Gen-ROTDA"],
    "move no rows (Fine-tuning)": papers["Fine-tuning"],
    "the Poisson loss": PoissonSteps(),
    "the median, not the rounded mean": PoissonMedian(),
    "factors and signals, not trees": Unpooled(lags_as_labels=False),
    "a pooled anchor": CountTransfer(lags_as_labels=False),
    "the lags as labels (CountTransfer)": CountTransfer(),
}
stepwise = compare(workshop, steps, settings.variant_seeds, **settings.workers)
climb = stepwise.summary()
start = climb.iloc[[0]].assign(mae_whole=climb.mae.iloc[0])  # before any rounding
climb = pd.concat([start.set_axis(["Gen-ROTDA, as fractions"]), climb]).rename_axis("step")
climb = climb[["mae_whole", "rmse", "bias"]].rename(columns={"mae_whole": "mae"})

# %%
caption = "The errors in trips after each change. Below the first row, the MAE is of whole numbers."
page.table(climb, "count_steps", caption, where, best=climb.columns, digits=digits)

# %%
figure, axes = show.panels(2, 3.6, sharey=True)
heights = np.arange(1, len(climb))
for ax, score in zip(axes, ["mae", "rmse"], strict=True):
    before_it, after_it = climb[score].to_numpy()[:-1], climb[score].to_numpy()[1:]
    colours = np.where(after_it < before_it, show.SOURCE, show.ALARM)
    ax.hlines(heights, before_it, after_it, colours, lw=7)
    show.dots(ax, climb[score], f"{score.upper()} (trips)")
alt = "The MAE and the RMSE after each change, from Gen-ROTDA to CountTransfer."
page.figure(figure, "12_steps", "To CountTransfer, step by step: blue helps, red hurts", alt, where)

# %%
rounding, staying, loss, median, shape, pooling, lags = climb.mae.diff().iloc[1:]
say(f"""Each bar runs from the step above to the dot. Below the first row, the MAE is that of whole numbers;
the RMSE always scores the fractions. Rounding alone changes the MAE by {rounding:+z.{digits}f}. Any method can have
that, so we never count it as ours. Moving no rows changes it by {staying:+z.{digits}f}. The Poisson loss takes the bias from
{climb.bias.iloc[2]:+z.0%} to {climb.bias.iloc[3]:+z.0%}. Together with the median, it changes the
MAE by {loss + median:+z.{digits}f}, where plus is worse. Then the factors and signals change it by {shape:+z.{digits}f}, the pooled anchor by
{pooling:+z.{digits}f}, and the lags as labels by {lags:+z.{digits}f}. The split depends on the order, and a step under
{pairs.margin:g} is too small to matter.""")

# %% [markdown]
# ## Can transport still help?
#
# Moving can fail because the labels do not move with the features, as
# [notebook 13](13_why_moving_hurts.ipynb) shows. Three other forms of transport avoid that. Each takes the `old` rows and the `new` ones,
# and gives the old ones back with other features, another `label` or another `weight`.


# %%
def move_labels_along(old: pd.DataFrame, new: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    """Move the features, and shift the label's logarithm as far as they moved on average."""
    moved = robust_transport(old[features], new[features], settings.keep_mass, settings.reg)
    step = (moved - old[features].to_numpy()).mean(axis=1)
    changed = old.assign(label=old.label * np.exp(step))
    changed[features] = moved
    return changed


def move_both_jointly(old: pd.DataFrame, new: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    """Take the label as one more feature. Only labelled rows can be the target of that."""
    columns = [*features, "label"]
    spread = old[columns].std()
    moved = robust_transport(old[columns] / spread, new[columns].dropna() / spread, 1, settings.reg)
    changed = old.copy()
    changed[columns] = moved * spread.to_numpy()
    return changed


def weigh_rows(old: pd.DataFrame, new: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    """Move nothing. A row counts by how much of it a transport from the target reaches."""
    reached = target_trust(new[features], old[features], settings.keep_mass, method="unbalanced")
    return old.assign(weight=reached.clip(min=0.001) / reached.mean())


# %% [markdown]
# In `CountTransfer`, the features are the signals and the label is `trips` over `offset`: the anchor,
# scaled to the demand of the last day. A subclass can change the source's rows, where `target` is 0,
# just before the residual is fitted.


# %%
class Transported(CountTransfer):
    def __init__(self, change: Callable) -> None:
        super().__init__()
        self.change = change

    def fit_residual(self, rows: pd.DataFrame) -> PoissonRegressor:
        rows = rows.assign(label=rows.trips / rows.offset, weight=1.0)
        old, new = rows[rows.target == 0], rows[rows.target == 1]
        rows = pd.concat([self.change(old, new, SIGNALS), new.dropna(subset="label")])
        offset = rows.offset * rows.weight
        return regress_on_signals(rows.assign(trips=rows.label * offset, offset=offset))


# %%
forms = {
    "labels move along": Transported(move_labels_along),
    "features and labels jointly": Transported(move_both_jointly),
    "weights in place of moves": Transported(weigh_rows),
}
tried = compare(
    workshop, {OURS: CountTransfer(), **forms}, settings.variant_seeds, **settings.workers
)
effects = tried.against(OURS, "mae_whole").join(tried.summary()[["rmse", "bias"]])

# %%
caption = (
    "The MAE of whole numbers with each form of transport minus that of CountTransfer, in trips."
)
page.table(effects, "count_transport", caption, where)

# %%
helps, hurts = study.sides(effects)
say(f"""The difference is each form's MAE minus that of `CountTransfer`, with its 95% interval. As
everywhere, it is clear only if the whole interval lies on one side of zero. Clearly
better: {listed(helps, "; ")}. Clearly worse: {listed(hurts, "; ")}. `CountTransfer` uses none of them. A likely
reason is that its anchor has taken out the growth already.""")

# %% [markdown]
# ## The test
#
# Now the method is fixed, and we run every pair on the same samples as notebook 06.

# %%
rivals = {**papers, OURS: CountTransfer()}
every_task = pairs.tasks_of(pairs.same_month + pairs.across_seasons)
everything = compare(every_task, rivals, settings.pair_seeds, **settings.workers)
per_task = everything.scores.drop(columns="seed").groupby(["method", "task"], sort=False).mean()

# %%
caption = "The errors of CountTransfer on each pair."
page.table(per_task.loc[[OURS]], "count_by_pair", caption, every_pair, show=False)

# %% tags=["hide-input"]
sets = {
    "all same-month pairs": pairs.same_month,
    "early: used to choose" if pairs.is_our_city else "early": early,
    "later: untouched": later,
    "across seasons: untouched": pairs.across_seasons,
}
sets = {name: chosen for name, chosen in sets.items() if chosen}
summaries = {}
for name, chosen in sets.items():
    result = everything.select(*chosen)
    gaps = result.against("Fine-tuning", "mae_whole")
    summaries[name] = result.summary()[["mae", "mae_whole", "rmse", "bias"]].join(gaps)
summary = pd.concat(summaries, names=["pairs"])

# %%
caption = (
    "The errors in trips. The difference is the MAE of whole numbers minus that of Fine-tuning."
)
page.table(
    summary,
    "count_summary",
    caption,
    every_pair,
    best=["mae", "mae_whole", "rmse", "bias"],
    digits=digits,
)

# %% [markdown]
# We compare with Fine-tuning, because it is the stronger baseline. The
# pairs across seasons are too few for a narrow interval. The figure shows each pair.

# %%
whole, rmse, bias = (everything.by_task(score) for score in ("mae_whole", "rmse", "bias"))
order = early + later + pairs.across_seasons
shown = {
    "MAE of whole numbers,\nagainst Gen-ROTDA (%)": whole.div(whole["Gen-ROTDA"], axis=0) - 1,
    "RMSE,\nagainst Gen-ROTDA (%)": rmse.div(rmse["Gen-ROTDA"], axis=0) - 1,
    "bias (%)": bias,
}
figure, axes = show.panels(3, 2 + 0.25 * len(order), sharey=True)
for ax, (unit, shares) in zip(axes, shown.items(), strict=True):
    for method in "Fine-tuning", OURS:
        ax.plot(100 * shares[method][order], order, ls="", label=method, **show.style(method))
    ax.axvline(0, color="black", lw=0.8)
    ax.axhspan(-0.5, len(early) - 0.5, color="#eeeeee", zorder=0, label="early pairs")
    ax.set(xlabel=unit, ylim=(len(order) - 0.5, -0.5))
show.legend_below(figure, axes[0])
alt = (
    "For each pair, the errors of CountTransfer and Fine-tuning against Gen-ROTDA, and their bias."
)
page.figure(figure, "12_by_pair", "Pair by pair", alt, every_pair)

# %%
fractions = everything.by_task("mae")
wins, wins_in_fractions = (
    (errors["Fine-tuning"] - errors[OURS] > pairs.margin).sum() for errors in (whole, fractions)
)
own_bias = bias[OURS][pairs.same_month]
say(f"""In whole numbers, `CountTransfer` has a lower MAE than Fine-tuning, by more than the margin, in {wins} of the
{len(whole)} pairs. In fractions, that is so in {wins_in_fractions}:
the MAE favours a prediction that is below the mean,
as the paper's is.

Over the same-month pairs its bias
averages {own_bias.mean():+z.1%}, but single pairs run from {own_bias.min():+z.0%} to {own_bias.max():+z.0%}.
The anchor stops learning before the test. When demand changes after that, a row has only its own few lags
to tell it so. The forecaster of notebook 10 sees the whole city.

Last comes the main task, {show.as_text(pairs.label())}, with all its seeds.""")

# %%
main = compare({pairs.main_name: pairs.main}, rivals, settings.seeds, **settings.workers)

# %%
caption = "The errors with the paper's few rows. MAE and RMSE are in trips."
page.table(main.summary(), "few_labels", caption, pairs.label(), best=study.SCORES, digits=digits)

# %% [markdown]
# ## Abnormal rows
#
# The lags as labels have a price: the anchor now *learns* from the unlabelled rows, and so from their
# faults. `CountTransfer` guards against that. It first fits an anchor to the rows that have a label.
# Then it leaves out each unlabelled row that differs from that anchor by more than a factor of 4.
#
# We call this check the *guard*. We compare it with no guard, and with the paper's trimming as the
# guard. The abnormal rows are those of [notebook 07](07_robustness.ipynb).


# %%
class Trimmed(CountTransfer):
    def fit(self, X: pd.DataFrame, y: np.ndarray, sample_domain: np.ndarray) -> CountTransfer:
        known = ~np.isnan(y)
        labelled = X.loc[known & (sample_domain < 0), T]
        kept = known.copy()
        kept[~known] = target_trust(labelled, X.loc[~known, T], settings.keep_mass) >= 0.5
        return super().fit(X[kept], y[kept], sample_domain[kept])


# %% tags=["hide-input"]
def rises(tasks: dict, guards: dict) -> pd.DataFrame:
    """How much each kind of abnormal row raises the MAE of whole numbers."""
    clean = compare(tasks, guards, settings.variant_seeds, **settings.workers)
    rows = {}
    for kind in study.ABNORMAL_KINDS:
        spoiled = {name: task.spoiled(kind) for name, task in tasks.items()}
        result = compare(spoiled, guards, settings.variant_seeds, **settings.workers)
        for guard in guards:
            rise = result.daily(guard, "mae_whole") - clean.daily(guard, "mae_whole")
            rows[guard, kind] = {
                "clean": clean.summary().mae_whole[guard],
                **result.interval(rise)._asdict(),
                "worst pair": rise.mean().groupby("task").mean().max(),
                "bias": result.summary().bias[guard],
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", "kind"])


# %%
guards = {
    OURS: CountTransfer(),
    "no guard": CountTransfer(surprise_limit=None),
    "the paper's trimming": Trimmed(surprise_limit=None),
}
chosen_on = rises(workshop, guards)
on_all = rises(pairs.tasks, {OURS: CountTransfer()})
robustness = pd.concat({"early": chosen_on, "all": on_all}, names=["pairs"])

# %%
caption = "The MAE of whole numbers on clean rows, and its rise with 20% abnormal rows, in trips."
page.table(robustness, "count_robustness", caption, pairs.city)

# %%
worst = chosen_on.difference.groupby("method").max()
say(f"""On the early pairs, with 20% abnormal rows
of each guard's worst kind, the MAE rises by {worst[OURS]:.{digits}f} with our guard, by
{worst["the paper's trimming"]:.{digits}f} with trimming, and by {worst["no guard"]:.{digits}f} with none. On all pairs, ours lets it rise by
{on_all.difference.max():.{digits}f}. Trimming sees only
a row's lags, and a row of zeros can look like any quiet station. Our guard knows which station and hour the row is
from. But a fault that stays within the factor of 4 passes it, and the labelled rows are never checked.""")

# %% [markdown]
# ## Exercise
#
# Is `CountTransfer` still the best with fewer labels? Run the main task with 50.

# %% jupyter={"source_hidden": true} tags=["solution"]
from dataclasses import replace

scarce = {"50 labels": replace(pairs.main, n_labelled=50)}
few = compare(scarce, rivals, settings.variant_seeds, **settings.workers).summary().mae_whole
answer(f"""**{"Yes" if few[OURS] < few.drop(OURS).min() else "No"}.** With 50 labels, the MAE of whole numbers
is {few[OURS]:.{digits}f} for `CountTransfer`, {few["Fine-tuning"]:.{digits}f} for Fine-tuning and {few["Gen-ROTDA"]:.{digits}f} for Gen-ROTDA.
The unlabelled rows reveal far more counts than the labels do, and only `CountTransfer` learns from those.""")

# %% [markdown]
# ## The answer

# %%
judged = "later: untouched" if later else "all same-month pairs"
means = summary.loc[judged, ["mae_whole", "rmse"]]
saved = 1 - means.loc[OURS] / means
say(f"""Model the counts as a product of factors, and use every count that the rows reveal. On the
{"untouched" if later else "same-month"} pairs, `CountTransfer` cuts Fine-tuning's MAE of whole numbers by
**{saved.mae_whole["Fine-tuning"]:.1%}** and its RMSE by **{saved.rmse["Fine-tuning"]:.1%}**. Against Gen-ROTDA, it is
{saved.mae_whole["Gen-ROTDA"]:.1%} and {saved.rmse["Gen-ROTDA"]:.1%}. It moves no row. On the early pairs,
{lags / (loss + median + pooling + shape + lags):.0%} of its gain over Fine-tuning came from reading the lags as labels.""")

# %% [markdown]
# **Next:** [13 Why moving hurts](13_why_moving_hurts.ipynb)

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
# # 08 Which parts matter
#
# **If we take one part of Gen-ROTDA away, or give it more data, what changes?**
#
# Removing one part of a method to see its effect is called an *ablation*.
# Everything here is scored on the test days, to *describe* the method. None of the defaults was
# chosen from these curves; choosing settings on test data would make the scores look too good.
#
# *Reads* the trip files. *Writes* the figures `08_*` and the tables `ablation` and `sweeps`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
stress_seeds: int = 2  # seeds for each pair, with abnormal rows or a part taken away
variant_seeds: int = 1  # seeds for each pair, where there are many variants
quick: bool = False  # fewer points on each curve, and fewer variants

# %%
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from genrotda import METHODS, compare, show, study
from genrotda.show import answer, listed, say, with_interval

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label_of_all, pairs.simulated)

# %% [markdown]
# ## Take a part away
#
# Each variant removes one or two parts; "no transport, no generator" is Fine-tuning. Without an
# anchor, $a(A) = 0$, and the predictor learns $z$ itself. The gaps are small, so we run all the pairs
# of [notebook 06](06_multi_year.ipynb). Variants that remove a loss term run with fewer seeds.
# In each plot, the intervals are widened, so the chance that any of them misses its true value is 5%.

# %%
parts = {
    "no trimming": METHODS["Gen-OTDA"],
    "no generator": METHODS["ROTDA"],
    "no trimming, no generator": METHODS["Sinkhorn OTDA"],
    "no transport": {"transport": None},
    "no transport, no generator": METHODS["Fine-tuning"],
    "no anchor": {"anchor": "none"},
}
terms = {
    f"no {term} term": {f"{term}_weight": 0.0}
    for term in ["mmd", "identity", "label", "supervised"]
}


# %%
def run(variants: dict, repeats: int) -> study.Comparison:
    methods = settings.applied_to({"Gen-ROTDA": {}} | variants)
    return compare(pairs.tasks, methods, repeats, **settings.workers)


result, of_terms = run(parts, settings.stress_seeds), run(terms, settings.variant_seeds)
changes = pd.concat(
    each.against("Gen-ROTDA").join(each.summary().bias) for each in (result, of_terms)
).rename_axis("variant")

# %%
caption = "The MAE without each part, minus the MAE of the whole Gen-ROTDA, in trips."
page.table(changes, "ablation", caption)

# %%
figure, (left, right) = show.panels(2, 3.8, sharex=True)
unit = "change in MAE (trips)\nbelow 0 is better"
for ax, names, title in (left, parts, "Steps"), (right, terms, "The generator's loss terms"):
    ax.axvspan(-settings.margin, settings.margin, color="#eeeeee", zorder=0)
    show.dots(ax, changes.loc[list(names)], unit)
    ax.locator_params(axis="x", nbins=3)
    ax.set_title(title)
alt = "The change in MAE when each step or loss term is removed, with 95% intervals."
title = "Gen-ROTDA with a part taken away, with 95% intervals; grey is too small to matter"
page.figure(figure, "08_parts", title, alt)

# %%
is_small = changes[["low", "high"]].abs().max(axis=1) < settings.margin
others = changes[~is_small]
harmful, needed = study.sides(others)
say(f"""A part is useful if its interval lies right of the line. It does not matter if its whole
interval lies in the grey band. {result.evidence}

- No difference that matters: {listed(changes.index[is_small], "; ")}.
- Clearly worse than the whole method: {listed(needed, "; ")}.
- Clearly better: {listed(harmful, "; ")}.
- We cannot tell: {listed(others.index.drop([*harmful, *needed]), "; ")}.""")

# %% [markdown]
# ## The kept mass, and more data
#
# We change one number at a time, on the panel of notebook 06. Fine-tuning runs beside Gen-ROTDA, as
# the same pipeline with nothing moved. [Notebook 09](09_claims.ipynb) varies the other settings.


# %%
def score(setting: str, value: float) -> pd.DataFrame:
    """Both methods' MAE and bias, with one setting or one sample size changed."""
    tasks = pairs.panel
    two = {"Fine-tuning": METHODS["Fine-tuning"], "Gen-ROTDA": {}}
    if setting == "keep_mass":
        two["Gen-ROTDA"] = {setting: value}
    else:
        tasks = {name: replace(task, **{setting: value}) for name, task in tasks.items()}
    swept = compare(tasks, settings.applied_to(two), settings.variant_seeds, **settings.workers)
    return swept.summary()[["mae", "bias"]]


# %%
points = {
    "keep_mass": [0.5, 0.65, 0.8, 1.0],
    "n_labelled": [100, 500, 2000],
    "n_source": [250, 1000, 4000],
}
if settings.quick:
    points = {setting: values[:2] for setting, values in points.items()}
sweeps = pd.concat(
    {(name, value): score(name, value) for name, values in points.items() for value in values},
    names=["setting", "value"],
)

# %%
where = pairs.label_of_panel
caption = "The MAE in trips, and the bias, with one setting changed."
page.table(sweeps, "sweeps", caption, where, best=["mae"], show=False)
curves = {
    name: rows.pivot_table("mae", "value", "method") for name, rows in sweeps.groupby("setting")
}


# %%
def draw_sweep(ax: Axes, name: str, xlabel: str, scale: str = "log") -> None:
    show.lines(ax, curves[name], xlabel)
    ax.axvline(getattr(settings, name), color="black", lw=1.3, ls=":")
    ax.set_xscale(scale)
    ax.set_xticks(curves[name].index, [f"{value:,.7g}" for value in curves[name].index])
    ax.minorticks_off()


figure, axes = show.panels(3, 3.8, sharey=True)
draw_sweep(axes[0], "keep_mass", "kept mass", "linear")
draw_sweep(axes[1], "n_labelled", "labelled target rows")
draw_sweep(axes[2], "n_source", "source rows")
axes[0].set(ylabel="MAE (trips)")
show.legend_below(figure, axes[0])
alt = "MAE against kept mass, labels and source rows, for Gen-ROTDA and Fine-tuning."
page.figure(figure, "08_data", "Three numbers; the dotted line is this run's value", alt, where)

# %% [markdown]
# Compare each line's slope with the space between the two lines. And read the first plot with care.
# The lower the kept mass, the more rows keep only near partners or stay in place, so the less the
# transport does. A gain there is no gain from transport, unless the line drops below Fine-tuning's.
#
# ## Exercises
#
# **1.** Is the generator trained for too short a time? Try four times as many steps, on the main task.

# %% jupyter={"source_hidden": true} tags=["solution"]
two = settings.applied_to({"Gen-ROTDA": {}, "longer": {"generator_steps": 600}})
longer = compare({pairs.main_name: pairs.main}, two, settings.stress_seeds, **settings.workers)
gain = longer.against("Gen-ROTDA").loc["longer"]
helps = gain.high < 0
answer(f"""**{"Yes" if helps else "We see no sign of it"}.** Longer training changes the MAE by
{with_interval(gain, 4)}. With so few seeds, a small
gain could stay hidden.""")

# %% [markdown]
# **2.** Does trimming gain more with the generator than without it? That is a difference of
# differences.

# %% jupyter={"source_hidden": true} tags=["solution"]
with_it = result.daily("no trimming") - result.daily("Gen-ROTDA")
without = result.daily("no trimming, no generator") - result.daily("no generator")
more = result.interval(with_it - without)
answer(f"""**{"Yes" if more.low > 0 else "Not clearly"}.** Trimming gains
{result.interval(with_it).difference:+z.4f} with the generator, and {result.interval(without).difference:+z.4f} without it. The
difference is {with_interval(more, 4)}.""")

# %% [markdown]
# ## The answer

# %%
change = changes.difference
span = {name: curve["Gen-ROTDA"].max() - curve["Gen-ROTDA"].min() for name, curve in curves.items()}
say(f"""Without trimming the MAE changes by {change["no trimming"]:+z.3f}, without the generator by
{change["no generator"]:+z.3f}, and without the anchor by {change["no anchor"]:+z.3f}. With nothing moved
at all, it changes by {change["no transport, no generator"]:+z.3f}. For comparison, the MAE varies by
{span["n_source"]:.3f} with the number of source rows, and with the number of labels by
{span["n_labelled"]:.3f}.""")

# %% [markdown]
# **Next:** [09 Does the paper hold?](09_claims.ipynb)

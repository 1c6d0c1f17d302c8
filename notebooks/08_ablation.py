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
# **If we take one part of Gen-ROTDA away, or turn one knob, what changes?**
#
# Everything here is scored on the test days, to *describe* the method. None of the defaults was
# chosen from these curves; that would be tuning on the test.
#
# *Reads* the trip files. *Writes* the figures `08_*` and the tables `ablation` and `sweeps`.

# %% tags=["parameters"]
from genrotda.study.settings import DEFAULT

# Put your own values here. Any other parameter works too, such as data = "trips/".
stress_seeds = DEFAULT.stress_seeds
quick = DEFAULT.quick

# %%
from dataclasses import replace

import pandas as pd
from matplotlib.axes import Axes

from genrotda import METHODS, compare
from genrotda.show import plots
from genrotda.show.labels import label
from genrotda.show.page import Page
from genrotda.show.stepping import read_parameters
from genrotda.show.text import say
from genrotda.study.months import Months

settings = read_parameters(globals())
months = Months(settings)
page = Page(settings.out, label(months), months.simulated)
task = months.main

# %% [markdown]
# ## Take a part away
#
# Each variant removes one or two parts; "no transport, no generator" is Fine-tuning. This notebook
# uses `stress_seeds` seeds and corrects for ten comparisons, so it can leave open what notebook 05
# decides. Without an anchor, $a(A) = 0$, and the predictor learns $z$ itself.

# %%
parts = {
    "no trimming": {"keep_mass": 1.0},
    "no generator": {"generator": False},
    "no trimming, no generator": METHODS["Sinkhorn OTDA"],
    "no transport": {"transport": None},
    "no transport, no generator": METHODS["Fine-tuning"],
    "no anchor": {"anchor": "none"},
}
terms = {
    f"no {term} term": {f"{term}_weight": 0.0}
    for term in ["mmd", "identity", "label", "supervised"]
}
variants = settings.applied_to({"Gen-ROTDA": {}} | parts | terms)
result = compare({task.name: task}, variants, settings.stress_seeds, **settings.workers)
changes = result.against("Gen-ROTDA").rename_axis("variant")
page.table(changes, "ablation")

# %%
figure, (left, right) = plots.panels(2, 3.4, sharex=True)
unit = "change in MAE (trips)\n← better without | worse without →"
plots.dots(left, changes.loc[list(parts)], unit)
plots.dots(right, changes.loc[list(terms)], unit)
left.set_title("Steps")
right.set_title("The generator's loss terms")
alt = "The change in MAE when each step or loss term is removed, with 95% intervals."
page.figure(figure, "08_parts", "Gen-ROTDA with one part taken away, with 95% intervals", alt)

# %%
needed, harmful = changes.index[changes.low > 0], changes.index[changes.high < 0]
say(f"""A part earns its place if its interval lies right of the line. Clearly worse than the whole
method: **{"; ".join(needed) or "no variant"}**. Clearly better: **{"; ".join(harmful) or "no variant"}**.
For the rest, these seeds and days cannot tell.""")

# %% [markdown]
# ## Turn a knob
#
# We change one setting at a time, and leave the others as they are. Fine-tuning runs beside
# Gen-ROTDA, as the same pipeline with nothing moved.


# %%
def points(values: list) -> list:
    return [values[0], values[-1]] if settings.quick else values


knobs = {
    "keep_mass": [0.5, 0.65, 0.8, 0.9, 1.0],
    "reg": [0.02, 0.05, 0.15, 0.5],
    "target_weight": [1.0, 2.0, 5.0, 10.0],
}
turned = {}
for name, values in knobs.items():
    for value in points(values):
        turned[f"Gen-ROTDA {name} {value}"] = {name: value}
        weight = {name: value} if name == "target_weight" else {}  # it has no transport to set
        turned[f"Fine-tuning {name} {value}"] = METHODS["Fine-tuning"] | weight

# %%
turned = settings.applied_to(turned)
scores = compare({task.name: task}, turned, settings.stress_seeds, **settings.workers).scores
scores[["method", "setting", "value"]] = scores.method.str.split(expand=True)
curves = {
    name: rows.astype({"value": float}).pivot_table("mae", "value", "method")
    for name, rows in scores.groupby("setting", sort=False)
}


# %%
def draw_sweep(ax: Axes, name: str, xlabel: str, scale: str = "log") -> None:
    plots.lines(ax, curves[name], xlabel)
    ax.axvline(getattr(settings, name), color="black", lw=1.3, ls=":")
    ax.set_xscale(scale)
    ax.set_xticks(curves[name].index, [f"{value:,.7g}" for value in curves[name].index])
    ax.minorticks_off()


# %%
figure, axes = plots.panels(3, sharey=True)
draw_sweep(axes[0], "keep_mass", "kept mass", "linear")
draw_sweep(axes[1], "reg", "reg: the plan's blur")
draw_sweep(axes[2], "target_weight", "weight of a labelled target row")
axes[0].set(ylabel="MAE (trips)")
plots.legend_below(figure, axes[0])
alt = "MAE against kept mass, reg and target weight, for Gen-ROTDA and Fine-tuning."
page.figure(figure, "08_settings", "Three settings; the dotted line is this run's value", alt)


# %%
def span(name: str) -> float:
    return curves[name]["Gen-ROTDA"].max() - curves[name]["Gen-ROTDA"].min()


say(f"""Over these ranges, Gen-ROTDA's MAE varies by {span("keep_mass"):.3f} with the kept mass, by
{span("reg"):.3f} with `reg`, and by {span("target_weight"):.3f} with the target weight. Fine-tuning
has no transport, so its first two lines are flat.""")

# %% [markdown]
# Read the left panel with care. The lower the kept mass, the more rows keep only near partners or
# stay in place, so the less the transport adds to the generator's move. A gain there is not a gain
# from transport unless the line drops below Fine-tuning's.
#
# ## More data
#
# The protocol samples the source, which keeps each fit quick; for a large city, a dense plan would
# not even fit in memory. `robust_transport` has no such limit, so the last point on the right is
# **every source row**.


# %%
def sweep_size(name: str, sizes: list[int]) -> pd.DataFrame:
    tasks = {str(size): replace(task, **{name: size}) for size in points(sizes)}
    two = settings.applied_to({method: METHODS[method] for method in ("Fine-tuning", "Gen-ROTDA")})
    scores = compare(tasks, two, settings.stress_seeds, **settings.workers).scores
    return scores.assign(value=scores.task.astype(int)).pivot_table("mae", "value", "method")


def up_to(sizes: list[int], available: int) -> list[int]:
    return [size for size in sizes if size < available] + [available]


curves["n_labelled"] = sweep_size("n_labelled", up_to([100, 500], min(2500, len(task.labelled))))
curves["n_source"] = sweep_size("n_source", up_to([250, 1000, 4000, 16000], len(task.source)))
page.table(pd.concat(curves, names=["setting"]), "sweeps", show=False)
figure, (left, right) = plots.panels(2, sharey=True)
draw_sweep(left, "n_labelled", "labelled target rows")
draw_sweep(right, "n_source", "source rows")
left.set(ylabel="MAE (trips)")
plots.legend_below(figure, left)
alt = "MAE against the number of labels and of source rows, for Gen-ROTDA and Fine-tuning."
page.figure(figure, "08_data", "More labels, and more of last year", alt)

# %%
whole = curves["n_source"].iloc[-1]
say(f"""Compare each line's fall with the space between the two lines. With all {len(task.source):,}
source rows, Gen-ROTDA reaches **{whole["Gen-ROTDA"]:.4f}** and Fine-tuning
**{whole["Fine-tuning"]:.4f}**.""")

# %% [markdown]
# ## Exercises
#
# **1.** Is the generator trained for too short a time? Try four times as many steps.
#
# <details><summary>Solution</summary>
#
# ```python
# two = settings.applied_to({"Gen-ROTDA": {}, "longer": {"generator_steps": 600}})
# print(compare({task.name: task}, two, seeds=2, **settings.workers).against("Gen-ROTDA"))
# ```
#
# If the interval holds zero, these two seeds show no gain from longer training. Its lower end is
# the largest gain that they leave open.
#
# </details>

# %% [markdown]
# **2.** Does trimming gain more with the generator than without it? That is a difference of
# differences.
#
# <details><summary>Solution</summary>
#
# ```python
# from genrotda.study.intervals import paired_interval
#
# with_it = result.daily("no trimming") - result.daily("Gen-ROTDA")
# without = result.daily("no trimming, no generator") - result.daily("no generator")
# print(paired_interval(with_it - without))
# ```
#
# An interval around zero is no sign that the two parts depend on each other.
#
# </details>

# %% [markdown]
# ## The answer

# %%
change = changes.difference
say(f"""Without trimming the MAE changes by {change["no trimming"]:+.4f}, without the generator by
{change["no generator"]:+.4f}, and without the anchor by {change["no anchor"]:+.4f}. With nothing moved
at all, it changes by {change["no transport, no generator"]:+.4f}. The number of source rows spans
{span("n_source"):.3f}, and the number of labels {span("n_labelled"):.3f}.""")

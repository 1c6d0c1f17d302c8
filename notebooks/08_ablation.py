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
# # 08 Ablation
#
# **Which part of Gen-ROTDA gives the gain?** An *ablation* takes one part of a method away, to see its effect.
# This is the paper's fourth experiment.
#
# > **Paper.** Trimming gives most of the gain over plain transport. The generator adds a little.
#
# We do not know the paper's figures. The gaps can be small, so we run all the pairs of
# [notebook 06](06_multi_year.ipynb). By default, we use fewer seeds than it does, so the scores differ a little.
#
# *Reads* the trip files. *Writes* the figures `08_*` and the tables `ablation` and `ablation_terms`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
stress_seeds: int = 2  # seeds for each pair, with abnormal rows or a part taken away
variant_seeds: int = 1  # seeds for each pair, where there are many variants

# %%
import pandas as pd

from genrotda import METHODS, compare, show, study
from genrotda.show import answer, listed, say, with_interval
from genrotda.study import claims

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label_of_all, pairs.simulated, pairs.digits)
digits = page.digits  # decimals that suit the size of the errors

# %%
variants = {
    "Gen-ROTDA": {},
    "Gen-OTDA": {"keep_mass": 1.0},
    "ROTDA": {"generator": False},
    "Sinkhorn OTDA": {"keep_mass": 1.0, "generator": False},
    "no transport": {"transport": None},
    "Fine-tuning": {"transport": None, "generator": False},
    "no anchor": {"anchor": "none"},
}
mine = study.own_methods(settings)  # yours, if the parameter `methods` names a file
methods = settings.applied_to(variants | mine)
result = compare(pairs.tasks, methods, settings.stress_seeds, **settings.workers)


# %%
def with_changes(result: study.Comparison) -> pd.DataFrame:
    """Each variant's errors, and its MAE minus that of the whole method."""
    errors = result.summary()
    table = errors[["mae", "rmse"]].join(result.against("Gen-ROTDA")).join(errors.bias)
    return table.rename(index=what_is_missing).rename_axis("variant")


WHOLE = "whole method (Gen-ROTDA)"
what_is_missing = {
    "Gen-ROTDA": WHOLE,
    "Gen-OTDA": "no trimming",
    "ROTDA": "no generator",
    "Sinkhorn OTDA": "no trimming, no generator",
    "Fine-tuning": "no transport, no generator",
}
table = with_changes(result)
caption = "The errors in trips. The difference is each variant's MAE minus the whole method's."
page.table(table, "ablation", caption)

figure, (left, right) = show.panels(2, 3.6 + len(mine) / 3, sharey=True)
right.axvspan(-pairs.margin, pairs.margin, color="#eeeeee", zorder=0)
show.dots(left, table.mae, "MAE (trips)", method="Gen-ROTDA")
show.dots(right, table, "change in MAE (trips)\nabove 0, the part is useful", method="Gen-ROTDA")
for ax in left, right:
    ax.locator_params(axis="x", nbins=3)
alt = "The MAE of the whole method and of each variant, and its change with a 95% interval."
title = "Ablation: a part taken away, with 95% intervals; grey is too small to matter"
page.figure(figure, "08_parts", title, alt)

# %%
findings = claims.ablation(result, pairs.margin)
change = table.difference
say(f"""**{claims.verdict(findings)}:** without trimming the MAE changes by {change["no trimming"]:+z.{digits}f}, and without
the generator by {change["no generator"]:+z.{digits}f}.""")
if mine:
    say(f"Your own methods are no ablations, and stand here for comparison: {listed(mine)}.")

# %% [markdown]
# ## How the gain is divided
#
# The first four rows are the four OT methods: trimming on or off, and the generator on or off. A part's gain can
# depend on the other part. So we measure it twice, with the other part and without it, and take the mean.

# %%
neither, both = result.daily("Sinkhorn OTDA"), result.daily("Gen-ROTDA")
only_trimming, only_generator = result.daily("ROTDA"), result.daily("Gen-OTDA")
trimming = result.interval(((neither - only_trimming) + (only_generator - both)) / 2)
generator = result.interval(((neither - only_generator) + (only_trimming - both)) / 2)

# %%
say(f"""Trimming gains {with_interval(trimming, digits)}, and the generator gains {with_interval(generator, digits)}.
{result.evidence}""")

# %% [markdown]
# ## The other parts
#
# The next three rows of the table are **ours**. "No transport, no generator" is Fine-tuning. Without an anchor,
# $a(A) = 0$, and the predictor learns $z$ itself. The table's intervals are widened, so the chance that any of them
# misses its true value is 5%.

# %%
better, worse = study.sides(table)
say(
    f"Clearly worse than the whole method: {listed(worse, '; ')}. Clearly better: {listed(better, '; ')}."
)

# %% [markdown]
# ## The generator's four loss terms
#
# This is **ours** too. We set each term's multiplier to zero in turn. There are many such fits, so they
# run with fewer seeds, and the whole method has its own row with those seeds.

# %%
terms = ["mmd", "identity", "label", "supervised"]
one_term_less = {f"no {term} term": {f"{term}_weight": 0.0} for term in terms}
methods = settings.applied_to({"Gen-ROTDA": METHODS["Gen-ROTDA"], **one_term_less, **mine})
of_terms = with_changes(compare(pairs.tasks, methods, settings.variant_seeds, **settings.workers))

# %%
page.table(of_terms, "ablation_terms", caption)
better, worse = study.sides(of_terms)
say(f"""Clearly worse than the whole method: {listed(worse, "; ")}. Clearly better: {listed(better, "; ")}. The transport
comes after the generator, and moves the rows again. So it may undo some of what one term changes.""")

# %% [markdown]
# ## Exercises
#
# **1.** Is the generator trained for too short a time? Try four times as many steps, on the main task.

# %% jupyter={"source_hidden": true} tags=["solution"]
four_times = {"generator_steps": 4 * settings.generator_steps}
two = settings.applied_to({"Gen-ROTDA": {}, "longer": four_times})
longer = compare({pairs.main_name: pairs.main}, two, settings.stress_seeds, **settings.workers)
answer(f"""Longer training changes the MAE by **{with_interval(longer.against("Gen-ROTDA").loc["longer"], digits)}**. With so
few seeds the interval is wide, and a small gain could stay hidden.""")

# %% [markdown]
# **2.** Does trimming gain more with the generator than without it? That is a difference of
# differences.

# %% jupyter={"source_hidden": true} tags=["solution"]
with_it = result.daily("Gen-OTDA") - result.daily("Gen-ROTDA")
without = result.daily("Sinkhorn OTDA") - result.daily("ROTDA")
answer(f"""Trimming gains {result.interval(with_it).difference:+z.{digits}f} with the generator, and
{result.interval(without).difference:+z.{digits}f} without it. The difference is **{with_interval(result.interval(with_it - without), digits)}**.""")

# %% [markdown]
# ## The answer

# %%
say(f"""{claims.reasons(findings)} These gains are over plain transport. With no transport and no generator,
the MAE changes by {change["no transport, no generator"]:+z.{digits}f}.""")

# %% [markdown]
# **Next:** [09 The verdict](09_claims.ipynb)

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
# # 09 Does the paper hold?
#
# **The paper makes seven claims. Which of them do our measurements support?**
#
# *Reads* the trip files. *Writes* the figure `09_claims` and the tables `claims`, `claim_evidence`
# and `claim_sensitivity`.

# %% tags=["parameters"]
from genrotda.study.settings import DEFAULT

# Put your own values here. Any other parameter works too, such as data = "trips/".
margin = DEFAULT.margin
seeds = DEFAULT.seeds
stress_seeds = DEFAULT.stress_seeds
variant_seeds = DEFAULT.variant_seeds

# %%
import textwrap
from dataclasses import replace

import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from genrotda import METHODS, compare
from genrotda.show import plots
from genrotda.show.labels import beside_the_paper, label
from genrotda.show.page import Page
from genrotda.show.stepping import read_parameters
from genrotda.show.text import say
from genrotda.study import claims
from genrotda.study.abnormal import ABNORMAL_KINDS
from genrotda.study.months import Months

settings = read_parameters(globals())
months = Months(settings)
page = Page(settings.out, label(months), months.simulated)
say(f"**{beside_the_paper(months)}**")

# %% [markdown]
# ## The rules, before the results
#
# Each claim becomes one or more *tests*. A test is a paired difference that must lie on one side of
# a bound. Its 95% interval is built as in [notebook 05](05_main_results.ipynb), and corrected for
# the number of tests in its claim.
#
# - A claim is **supported** if every one of its intervals lies wholly on the paper's side.
# - It is **contradicted** if any one lies wholly on the other side.
# - Otherwise it is **too close to call**.
#
# | Claim | The paper says | Tests |
# |---|---|---|
# | 1 | Gen-ROTDA has the lowest MAE (0.8625; Sinkhorn OTDA 0.8633; Source-only 0.8834) | Its MAE is below each of the other eight |
# | 2 | Gen-OTDA has the lowest RMSE and the highest R² | Its mean squared error (MSE), which orders both, is below each of the other eight |
# | 3 | Over all transfers, Gen-ROTDA is the best OT method | Its average MAE is below each of the other three |
# | 4 | There, it does not beat Fine-tuning and MMD adaptation | Its average MAE is above both |
# | 5 | With 20% abnormal rows its MAE barely moves (0.8625 → 0.8629) | The rise is below `margin` |
# | 6 | There, Sinkhorn OTDA and Gen-OTDA get clearly worse | Both rises are above `margin` |
# | 7 | Trimming gives most of the gain; the generator adds a little | Trimming gains more than the generator, and the generator gains something |
#
# We read claim 4 strictly, as "is worse than both": a tie fits the paper's words, but counts here
# as too close to call. We do not know the paper's kind of abnormal row, so claims 5 and 6 average
# over our three. The default margin is about twelve times the rise that the paper reports. In claim
# 7, each part's gain is averaged over having the other part and not.
#
# ## The measurements
#
# `measure` runs what the claims need: nine methods on each task, and three under abnormal rows.


# %%
def measure(main: str, clean_seeds: int, bad_seeds: int, sizes: dict, changes: dict) -> dict:
    tasks = {name: replace(task, **sizes) for name, task in months.tasks.items()}
    methods = settings.applied_to({name: own | changes for name, own in METHODS.items()})
    transfers = compare(tasks, methods, clean_seeds, **settings.workers)

    spoiled = {
        kind: replace(tasks[main], abnormal_kind=kind, abnormal_share=0.2)
        for kind in ABNORMAL_KINDS
    }
    at_risk = {name: methods[name] for name in ["Sinkhorn OTDA", "Gen-OTDA", "Gen-ROTDA"]}
    stressed = compare(spoiled, at_risk, bad_seeds, **settings.workers)
    return {"main": transfers.select(main), "transfers": transfers, "stressed": stressed}


def evidence_of(run: dict) -> pd.DataFrame:
    return claims.weigh(claims.tests_of(**run, margin=settings.margin))


our_run = measure(months.main_name, settings.seeds, settings.stress_seeds, {}, {})
evidence = evidence_of(our_run)
page.table(evidence, "claim_evidence")

# %% [markdown]
# ## The verdicts
#
# A claim is only as good as its weakest test, so that is the one shown here.

# %%
verdicts = claims.verdicts(evidence)
page.table(verdicts.assign(task=label(months)), "claims", show=False)
say(
    "\n".join(
        f"{row.claim}. *{row.paper_says}*: **{row.verdict}**. {row.measured} is "
        f"{row.difference:+.4f} [{row.low:+.4f}, {row.high:+.4f}], and needs to be "
        f"{row.side} {row.bound:g}."
        for row in verdicts.itertuples()
    )
)

# %%
colours = {
    claims.SUPPORTED: "#00795a",
    claims.CONTRADICTED: plots.ALARM,
    claims.UNDECIDED: plots.GREY,
}
figure, axes = plots.panels(rows=len(verdicts), height=7)
for ax, row in zip(axes, verdicts.itertuples(), strict=True):
    reach = 1.15 * max(abs(row.low - row.bound), abs(row.high - row.bound), 1e-4)
    ax.set(xlim=(row.bound - reach, row.bound + reach), yticks=[])
    ax.axvspan(row.bound, row.bound + (reach if row.side == "above" else -reach), color="#e3f3ec")
    ax.axvline(row.bound, color="black", lw=0.8)
    ax.errorbar(
        row.difference, 0, xerr=row.high - row.difference, fmt="o", color=colours[row.verdict]
    )
    ax.set_title(row.measured, size=8.5, pad=2)
    ax.set_ylabel(
        textwrap.fill(f"{row.claim}. {row.paper_says}", 32), rotation=0, ha="right", va="center"
    )
    ax.text(
        1.02,
        0.5,
        row.verdict,
        color=colours[row.verdict],
        weight="bold",
        va="center",
        transform=ax.transAxes,
    )
    ax.grid(False)
axes[-1].set_xlabel("trips (for MSE, trips²); shaded is the paper's side")
alt = "For each of the seven claims, its weakest test's interval against the side that it needs."
page.figure(
    figure, "09_claims", "The seven claims: the weakest test of each, with its 95% interval", alt
)

# %% [markdown]
# Each row has its own scale. An interval inside the shade supports the claim, one outside
# contradicts it, and one across the line leaves it open.
#
# ## Would other choices change the verdicts?
#
# Our protocol fills the paper's gaps, and another filling might be kinder to it. So we judge again
# with other sample sizes, with another class of predictor, with each other pair of years as the
# main task, and with each kind of abnormal row alone.

# %%
forest = RandomForestRegressor(30, min_samples_leaf=8, max_features=0.3, max_samples=0.7)
choices = {
    "a quarter of the source rows": ({"n_source": max(settings.n_source // 4, 20)}, {}),
    "four times the labels": ({"n_labelled": 4 * settings.n_labelled}, {}),
    "random forest predictor": ({}, {"predictor": forest}),
}
other_mains = [name for name in months.pairs if name != months.main_name]
if settings.quick:
    choices, other_mains = dict(list(choices.items())[:1]), []

# %%
few = settings.variant_seeds
runs = {"our protocol": our_run}
for name, (sizes, changes) in choices.items():
    runs[name] = measure(months.main_name, few, few, sizes, changes)
for name in other_mains:
    runs[f"main task {name}"] = measure(name, settings.seeds, few, {}, {})
for kind in ABNORMAL_KINDS:
    runs[f"only {kind}"] = our_run | {"stressed": our_run["stressed"].select(kind)}

# %%
judged = {name: evidence_of(run) for name, run in runs.items()}
sensitivity = pd.DataFrame(
    {name: claims.verdicts(tests).set_index("claim").verdict for name, tests in judged.items()}
).T.rename_axis("choice")
page.table(sensitivity.add_prefix("claim "), "claim_sensitivity")

# %% [markdown]
# Read down each column. The rows that change a sample size or the predictor use fewer seeds
# (`variant_seeds`), as do claims 5 and 6 on the other main tasks. Their intervals are wider, so a
# slide to "too close to call" says little. A flip between "supported" and "contradicted" says a
# lot. The choice of the main task cannot touch claims 3 and 4, and the kind of abnormal row touches
# only 5 and 6.
#
# ## What this cannot show
#
# We have the paper's abstract and a summary, not its code. Its features, models and sample sizes
# may differ from ours, and we do not know whether it used New York or Jersey City. "Contradicted"
# means that the claim fails *in this reconstruction, on these months*. It does not mean that the
# paper's own figures are wrong.
#
# ## The answer


# %%
def numbers(chosen: pd.Series) -> str:
    return ", ".join(map(str, chosen.index[chosen])) or "none"


ours = sensitivity.loc["our protocol"]
flips = (sensitivity == claims.SUPPORTED).any() & (sensitivity == claims.CONTRADICTED).any()
say(f"""On {label(months)}:

- **Supported:** {numbers(ours == claims.SUPPORTED)}.
- **Contradicted:** {numbers(ours == claims.CONTRADICTED)}.
- **Too close to call:** {numbers(ours == claims.UNDECIDED)}.

The same under all {len(sensitivity)} choices: {numbers(sensitivity.nunique() == 1)}. Supported under
one choice and contradicted under another: {numbers(flips)}.""")

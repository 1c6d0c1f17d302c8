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
# **The paper makes seven claims. Which of them hold, and would another interpretation of the paper change
# that?**
#
# *Reads* the trip files. *Writes* the figures `09_*` and the tables `claims`, `claim_evidence`,
# `claims_by_pair`, `papers_years`, `readings` and `specification_curve`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
margin: float = 0.005  # the smallest difference in MAE or RMSE that matters, in trips
seeds: int = 10  # how often the samples are drawn on the main task
pair_seeds: int = 3  # seeds for each pair of months
stress_seeds: int = 2  # seeds for each pair, with abnormal rows or a part taken away
panel_pairs: int = 6  # the most pairs that the larger experiments run on

# %%
import pandas as pd
from tqdm import tqdm

from genrotda import METHODS, compare, show, study
from genrotda.method import OT_METHODS
from genrotda.show import listed, ranking, say
from genrotda.study import claims

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.label_of_all, pairs.simulated)
say(f"**{pairs.beside_the_paper}**")

# %% [markdown]
# ## The claims

# %%
say("\n".join(f"{number}. {claim}." for number, claim in claims.CLAIMS.items()))

# %% [markdown]
# The paper's MAE on its main task is 0.8625 for Gen-ROTDA, 0.8633 for Sinkhorn OTDA and 0.8834 for
# Source-only. With abnormal rows, Gen-ROTDA's becomes 0.8629.
#
# ## The rules, before the results
#
# Each claim becomes one or more *tests*. Here, a test is a paired difference that must lie on one side
# of a limit, its *bound*. The *verdict* is our conclusion about the claim.
# `margin` is the smallest difference that matters: by default, about 0.6% of the MAE.
#
# | Claim | Tests | Judged on |
# |---|---|---|
# | 1 | Gen-ROTDA's MAE is below each of the other eight | the main task |
# | 2 | Gen-OTDA's RMSE is below each of the other eight (a lower RMSE means a higher R²) | the main task |
# | 3 | Gen-ROTDA's MAE is below each of the other three | all pairs |
# | 4 | It beats neither of the two by `margin` or more | all pairs |
# | 5 | The rise in its MAE is below `margin` | all pairs, for each kind of row |
# | 6 | Both rises are above `margin` | all pairs, for each kind of row |
# | 7 | Trimming gains more than the generator, and the generator gains something | all pairs, with clean rows and with spikes |
#
# | Verdict | When |
# |---|---|
# | **supported** | Every test's 95% interval lies on the paper's side |
# | **contradicted** | One interval lies on the other side |
# | **no difference that matters** | No interval reaches as far as `margin` onto the wrong side, and at least one also does not reach that far onto the paper's side |
# | **cannot tell** | Otherwise |
#
# A claim needs all its tests, so each may pass on its plain interval. But any one test could bring
# the claim down by chance. So if a test does not pass, we widen its interval for the number of tests
# (Bonferroni's correction). The interval that you see is always the one that gave the verdict.
#
# The table of single tests has one more verdict. *No loss that matters* means that the interval does
# not reach `margin` on the wrong side, but may go beyond `margin` on the paper's side.
# Notebooks [05](05_main_results.ipynb) and [06](06_multi_year.ipynb) explain the intervals.
#
# ## The measurements
#
# These are the fits of notebooks 05 to 07 again, so they come from the cache.


# %%
def with_abnormal_rows(tasks: dict, methods: dict, kind: str, repeats: int) -> study.Comparison:
    spoiled = {name: task.spoiled(kind) for name, task in tasks.items()}
    return compare(spoiled, methods, repeats, **settings.workers)


methods = settings.applied_to(METHODS)
transporting = {name: methods[name] for name in OT_METHODS}
main = compare({pairs.main_name: pairs.main}, methods, settings.seeds, **settings.workers)
clean = compare(pairs.tasks, methods, settings.pair_seeds, **settings.workers)
spoiled = {
    kind: with_abnormal_rows(pairs.tasks, transporting, kind, settings.stress_seeds)
    for kind in study.ABNORMAL_KINDS
}

# %%
on_main = claims.best_method(main)
on_all = claims.all_tests(clean, spoiled, settings.margin)
on_all += claims.parts_of_the_gain(spoiled["spikes"], "spikes")
averaged = [test for test in on_all if test.claim > 2]
evidence = pd.concat(
    [claims.weigh(on_main, main, settings.margin), claims.weigh(averaged, clean, settings.margin)],
    ignore_index=True,
)

# %%
caption = "Every test of the seven claims, in trips. Claims 1 and 2 use the main task only."
page.table(evidence, "claim_evidence", caption)
say(f"For claims 3 to 7: {clean.evidence}")

# %% [markdown]
# ## The verdicts
#
# A claim is only as good as its weakest test, so that is the one shown. We also count the pairs in
# which it holds, by their mean scores alone, however small the gap is.

# %%
by_pair = claims.pair_by_pair(on_all)

# %%
caption = "By how many trips each claim holds in each pair. Below zero, it fails."
page.table(by_pair, "claims_by_pair", caption, show=False)
outcomes = pd.DataFrame({"holds": by_pair.room > 0, "fails": by_pair.room <= 0})
outcomes = outcomes.groupby(["claim", "case"]).sum()

table = claims.verdicts(evidence).join(outcomes, on=["claim", "case"])
table["task"] = [pairs.label() if claim <= 2 else page.label for claim in table.claim]

# %%
caption = "The verdict on each claim, with its weakest test, in trips."
where = f"Claims 1 and 2: {pairs.label()}. The others: {page.label}"
details = ["paper_says", "side", "bound", "task", "holds", "fails"]
page.table(table, "claims", caption, where, csv_only=details, show=False)

# %%
alt = "For each claim, its weakest test's interval, its verdict, and the pairs in which it holds."
title = "The seven claims: the weakest test of each, with its 95% interval"
where = f"Claims 1 and 2: {pairs.label()}. The rest, and the counts: {page.label}"
page.figure(show.verdict_figure(table), "09_claims", title, alt, where)

# %% [markdown]
# Each strip has its own scale. An interval that lies wholly in the green supports the claim. One that
# lies wholly in the white contradicts it.
#
# ## The paper's own years
#
# The paper's main task is March 2025 → 2026. These are our pairs of those two years.

# %%
paper = ["Gen-ROTDA", "Sinkhorn OTDA", "Source-only"]
names = pairs.papers_years or [pairs.main_name]
latest = compare(pairs.tasks_of(names), methods, settings.seeds, **settings.workers)
scores = latest.scores.drop(columns="seed").groupby(["task", "method"], sort=False).mean()

# %%
caption = "The errors of the nine methods in the paper's years. MAE and RMSE are in trips."
page.table(scores, "papers_years", caption, pairs.city, best=study.SCORES, digits=3)

# %%
if not pairs.papers_years:
    say("This data has none, so the table shows the main task in their place.")
for name in names:
    alone = latest.select(name)
    first, second = claims.verdicts(
        claims.weigh(claims.best_method(alone), alone, settings.margin)
    ).verdict
    mae = alone.summary().mae
    say(f"""*{name}.* Claim 1: {first}. Claim 2: {second}. From the lowest MAE up, the three methods whose
figures the paper gives are {ranking(mae[paper])}. The paper's order is
{listed(paper)}.""")

# %% [markdown]
# ## Every fair reading
#
# We know only a summary of the paper, and our protocol fills its gaps. Another way to fill them is
# another *reading* (interpretation) of the paper, and might give it better results.
# So we change each open choice in turn, for all nine methods alike.
#
# | Open choice | Ours | Other readings |
# |---|---|---|
# | What the predictor sees | the lags $T$, the place and time $A$, and the anchor's value | $T$ alone |
# | The predictor | boosting | a random forest |
# | Source rows; labels | 4,000; 500 | a quarter of the rows; a fifth, or four times, the labels |
# | A labelled row's weight | 2 | 8 |
# | The target's split | by time | at random, so that labels come from the test days too |
# | The rows that the source is moved towards | all target rows | the unlabelled ones |
# | The generator | `identity_weight` 0.1; label terms 0.1 | either of them at 1 |
# | `reg` | 0.05 | 0.015, or 0.2 |
#
# The paper could differ from us in several choices at once. So `benchmarks/readings.py` tried many
# mixtures, and we add the one that came closest to the paper. **It was found by searching** on the test
# days of the panel's first three pairs, so it makes the paper look too good there;
# [Other readings](../docs/readings.md) has more.
#
# Each reading runs on the panel of notebook 06. Claims 5 and 6 get spikes, which do the most harm.
# A figure that shows a result under every such choice is called a *specification curve*.


# %%
def run(reading: study.Reading) -> tuple[study.Comparison, pd.DataFrame]:
    tasks = {name: reading.task(task) for name, task in pairs.panel.items()}
    nine = reading.methods(methods)
    result = compare(tasks, nine, settings.variant_seeds, **settings.workers)
    three = {name: nine[name] for name in ["Sinkhorn OTDA", "Gen-OTDA", "Gen-ROTDA"]}
    spikes = with_abnormal_rows(tasks, three, "spikes", settings.variant_seeds)
    return result, claims.pair_by_pair(
        claims.all_tests(result, {"spikes": spikes}, settings.margin)
    )


readings = {"ours": study.Reading()} | study.READINGS | {"closest, by search": study.CLOSEST}
if settings.quick:
    readings = dict(list(readings.items())[:2])
runs = {name: run(readings[name]) for name in tqdm(readings, "Readings", leave=False)}

# %% tags=["hide-input"]
where = pairs.label_of_panel
rows = {}
for name, (result, _) in runs.items():
    gap = result.interval(result.daily("Gen-ROTDA") - result.daily("Fine-tuning"))
    rows[name] = {**gap._asdict(), **result.summary().loc["Gen-ROTDA", ["mae", "bias"]]}
curve = pd.DataFrame(rows).T.rename_axis("reading")

# %%
caption = "Gen-ROTDA's MAE minus that of Fine-tuning, in trips, under each reading of the paper."
page.table(curve, "readings", caption, where, show=False)

cells = pd.concat({name: judged for name, (_, judged) in runs.items()}, names=["reading"])

# %%
caption = "By how many trips each claim holds, by reading and pair. Below zero, it fails."
page.table(cells, "specification_curve", caption, where, show=False)

# %%
alt = "For each reading, Gen-ROTDA against Fine-tuning, and the pairs in which each claim holds."
title = "The specification curve: each claim, under each reading, on each pair"
page.figure(
    show.specification_curve(curve, cells, list(pairs.panel), settings.margin),
    "09_readings",
    title,
    alt,
    where,
    wide=True,
)

# %%
each = "\n".join(
    f"- Claim {claim} holds in {(room > 0).sum()} of {len(room)}. It fails by more than the margin in "
    f"{(room <= -settings.margin).sum()}."
    for claim, room in cells.room.groupby("claim")
)
say(f"""On the left, the readings are sorted by how much moving raises the MAE.
Gen-ROTDA has a lower mean MAE than Fine-tuning
under: {listed(curve.index[curve.difference < 0], "; ")}. On the right, each square is one
pair, and a sign marks those that hold or fail by more than the margin. Of each claim's squares:

{each}""")

# %% [markdown]
# ## What this cannot show
#
# We have the paper's abstract and a summary, not its code. Its features and models may differ from
# all of these readings, and we do not know whether it used New York or Jersey City. Our pairs come
# from one small system, and a year's growth is common to all of its months. "Contradicted" means that
# the claim fails *in our implementation*. It does not mean that the paper's own figures are wrong.
#
# ## The answer

# %%
several = table.claim.duplicated(keep=False)
called = "claim " + table.claim.astype(str)
called = called.mask(several, called + " with " + table.case)
lines = [
    f"- **{word.capitalize()}:** {listed(called[table.verdict == word])}."
    for word in claims.VERDICTS
]
behind = -by_pair.room[1]
say("\n".join(lines))
say(f"""The central claim, that Gen-ROTDA has the lowest MAE, holds in {(behind < 0).sum()} of the
{len(behind)} pairs. In {(behind >= settings.margin).sum()}, another of the nine is lower by more than the margin.
[Notebook 06](06_multi_year.ipynb) looks at the cause.""")

# %% [markdown]
# **Next:** [10 Beyond the paper](10_beyond_the_paper.ipynb)

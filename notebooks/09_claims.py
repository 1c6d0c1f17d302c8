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
# # 09 The verdict
#
# **Does the paper hold?** Here is one row for each of its four experiments. We judge what the paper claims, and no more.
#
# *Reads* the trip files. *Writes* the figures `09_*` and the tables `claims`, `claim_evidence`,
# `papers_years`, `readings` and `specification_curve`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
seeds: int = 10  # how often the samples are drawn on the main task
pair_seeds: int = 3  # seeds for each pair of months
stress_seeds: int = 2  # seeds for each pair, with abnormal rows or a part taken away
panel_pairs: int = 6  # the most pairs that the larger experiments run on

# %%
import textwrap

import pandas as pd
from tqdm import tqdm

from genrotda import METHODS, compare, show, study
from genrotda.method import OT_METHODS
from genrotda.show import listed, ranking, say, with_interval
from genrotda.study import claims

settings = study.read_parameters(globals())
pairs = study.Pairs(settings)
page = show.Page(settings.out, pairs.city, pairs.simulated, pairs.digits)
digits = page.digits  # decimals that suit the size of the errors

# %% tags=["hide-input"]
# These are the fits of notebooks 05 to 08 again, so they come from the cache.
nine = settings.applied_to(METHODS)
four = {name: nine[name] for name in OT_METHODS}
main = compare({pairs.main_name: pairs.main}, nine, settings.seeds, **settings.workers)
every_pair = compare(pairs.tasks, nine, settings.pair_seeds, **settings.workers)
clean = compare(pairs.tasks, four, settings.stress_seeds, **settings.workers)
spoiled = {}
for kind in study.ABNORMAL_KINDS:
    tasks = {name: task.spoiled(kind) for name, task in pairs.tasks.items()}
    spoiled[kind] = compare(tasks, four, settings.stress_seeds, **settings.workers)

# For each experiment, its findings on each sample. The first sample gives the verdict.
on_all, on_month = pairs.label_of_all, pairs.label_of_month
transfers = {on_all: every_pair, on_month: every_pair.select(*pairs.papers_month)}
order = [on_month, on_all] if pairs.has_papers_pairs else [on_all, on_month]
findings = {
    "Main results": {pairs.label(): claims.main_results(main, pairs.margin)},
    "Multi-year": {on: claims.multi_year(transfers[on], pairs.margin) for on in order},
    "Robustness": {on_all: claims.robustness(clean, spoiled, pairs.margin)},
    "Ablation": {
        on_all: claims.ablation(clean, pairs.margin),
        f"{on_all}, with 20% spikes": claims.ablation(spoiled["spikes"], pairs.margin),
    },
}

# %% tags=["hide-input"]
# One plain sentence for each experiment. The README and the site's first page repeat it.
rises = {}
for kind, result in spoiled.items():
    each = [clean.interval(result.daily(name) - clean.daily(name)) for name in OT_METHODS]
    rises[kind] = pd.DataFrame(each, OT_METHODS)
worst = max(rises, key=lambda kind: rises[kind].difference.max())

here, rise = main.summary().mae, rises[worst].difference
best_other = here.drop("Gen-ROTDA").idxmin()
average = transfers[order[0]].summary().mae
best_ot = average[OT_METHODS].drop("Gen-ROTDA").idxmin()
without = clean.summary().mae - clean.summary().mae["Gen-ROTDA"]
of_month = transfers[on_month].summary().mae[OT_METHODS]
outcomes = findings["Robustness"][on_all].outcome
harmless = [
    kind for kind, outcome in zip(spoiled, outcomes, strict=True) if outcome == claims.NO_EVIDENCE
]
we_find = {
    "Main results": f"""Gen-ROTDA's MAE is {here["Gen-ROTDA"]:.{digits}f}. The best other method, {best_other}, has
        {here[best_other]:.{digits}f} ({pairs.label()}).""",
    "Multi-year": f"""Gen-ROTDA's MAE averages {average["Gen-ROTDA"]:.{digits}f}, {best_ot}'s {average[best_ot]:.{digits}f}, and Fine-tuning's
        {average["Fine-tuning"]:.{digits}f} ({order[0]}). On the main task's month alone, the best OT method is {of_month.idxmin()}.""",
    "Robustness": f"""With 20% abnormal rows ({worst}), the MAE changes by {rise["Gen-ROTDA"]:+z.{digits}f} with trimming, and by
        {rise["Gen-OTDA"]:+z.{digits}f} without ({on_all}). Kinds that do no clear harm: {listed(harmless)}.""",
    "Ablation": f"""The MAE changes by {without["Gen-OTDA"]:+z.{digits}f} without trimming, and by
        {without["ROTDA"]:+z.{digits}f} without the generator ({on_all}).""",
}

# %%
rows = {}
for experiment, samples in findings.items():
    sample, judged = next(iter(samples.items()))
    words = f"{claims.verdict(judged)}. {claims.reasons(judged)}"
    if experiment == "Main results" and not pairs.has_papers_task:
        words = f"Not tested. We lack the paper's task. Ours is only other evidence. {claims.reasons(judged)}"
    with_evidence = judged[judged.outcome != claims.NO_EVIDENCE]
    shown = pd.concat([with_evidence, judged]).iloc[0]
    rows[experiment] = {
        "paper_says": claims.PAPER[experiment],
        "we measure": f"{shown.measured}. {sample}.",
        **shown[["difference", "low", "high"]],
        "verdict": words,
        "we find": " ".join(we_find[experiment].split()),
    }
verdicts = pd.DataFrame.from_dict(rows, orient="index").rename_axis("experiment")
caption = "The paper's four experiments, and ours. Errors are in trips."
page.table(verdicts, "claims", caption, csv_only=["we find"])

figure, ax = show.panels(height=2.3, width=6.5)
show.dots(ax, rises[worst], "rise in MAE (trips), with 95% intervals")
alt = "How much the most harmful abnormal rows raise the error, with trimming and without it."
title = f"The cost of 20% {worst}; R is for trimming"
page.figure(figure, "09_central_claim", title, alt, on_all)

# %% [markdown]
# The figure shows the central claim, under the kind of abnormal row that does the most harm.
#
# We have the paper's abstract and a summary, not its code. Its features and models may differ from ours, and we do not
# know which of Citi Bike's two systems it used. Our pairs come from one system, and a year's growth is common to all
# of its months. So "no" means that a finding fails *in our implementation*. It does not mean that the paper's own
# figures are wrong.
#
# ## How we judge
#
# We put each finding as a question, to which the paper's answer is yes. It is a comparison between methods, on the same
# samples and days. The table shows the one that decides
# an experiment's first finding.
#
# | The answer | When |
# |---|---|
# | **Yes** | The whole 95% interval lies on the paper's side |
# | **No** | It lies on the other side |
# | **A tie** | It contains zero, and stays within the `margin`: no difference that matters |
# | **Not clear** | It is too wide to say |
# | **No evidence** | The abnormal rows raise no OT method's MAE clearly, and by more than the `margin` |
#
# The `margin` is the smallest difference that matters: about half a percent of the errors, unless you set it.
# An experiment *comes out* if every finding with evidence gets a yes, and *in part* if some do.
#
# - **Main results** is a claim about one task, March 2025 → 2026. Only a run that has both months can test it.
# - **Multi-year** is judged on the paper's nine March pairs if the run has them all, and otherwise on all our pairs.
#   The paper itself says that Gen-ROTDA does not beat Fine-tuning. If we find that too, we agree with it. Here the paper's
#   side starts at minus the `margin`, since a lead that is too small to matter beats nothing.
# - **Robustness** is a comparison: the rise in Gen-ROTDA's MAE, against those of Sinkhorn OTDA and Gen-OTDA.
# - "The lowest" needs a lead over every other method. Any one of those comparisons could fail by chance. So one that does
#   not pass is judged, and shown, with an interval that is widened for their number (Bonferroni's correction).
#
# ## The finer tests
#
# Here is every finding by itself, on every sample. For Robustness, we add the claim's two halves: that Gen-ROTDA's
# MAE rises by less than the `margin`, and that the others' rise by more.

# %%
halves = claims.size_of_rises(clean, spoiled, pairs.margin)
findings["Robustness"][on_all] = pd.concat(
    [claims.robustness(clean, spoiled, pairs.margin), halves]
)
evidence = pd.concat(
    {experiment: pd.concat(samples, names=["sample"]) for experiment, samples in findings.items()},
    names=["experiment"],
)
page.table(
    evidence, "claim_evidence", "Each finding, with the comparison that decides it, in trips."
)
say(f"**{show.as_text(on_all)}.** {clean.evidence} The margin is {pairs.margin:g} trips.")

# %% [markdown]
# ## Other months of the paper's years
#
# We add any pairs of 2025 → 2026 that the data has. A month other than March is not the paper's task, so it is only other evidence.
# Errors follow the demand, which changes with the season. So compare the order of the methods with the paper's, and not
# the size of the errors.

# %%
names = pairs.papers_years or [pairs.main_name]
latest = compare(pairs.tasks_of(names), nine, settings.seeds, **settings.workers)
scores = latest.scores.drop(columns="seed").groupby(["task", "method"], sort=False).mean()

# %%
which = "in the paper's years"
if not pairs.papers_years:
    say("This data has none, so the table shows the main task in their place.")
    which = "on the main task"
caption = f"The errors of the nine methods {which}. MAE and RMSE are in trips."
page.table(scores, "papers_years", caption, best=study.SCORES, digits=digits - 1)
papers_order = ["Gen-ROTDA", "Sinkhorn OTDA", "Source-only"]
for name in names:
    alone = latest.select(name)
    say(f"""*{name}.* {claims.reasons(claims.main_results(alone, pairs.margin))} The paper gives three MAEs. For those methods,
from the lowest up, we have {ranking(alone.summary().mae[papers_order], digits)}. The paper has {listed(papers_order)}.""")

# %% [markdown]
# ## Other readings of the paper
#
# Our protocol fills the gaps in the paper's summary. Another way to fill them is another *reading*
# (interpretation), and might give other results. So we change each open choice in turn, for all methods alike.
#
# | Open choice | Our default | Other readings |
# |---|---|---|
# | The features that are moved | the lags $T$ | *residual features*, $T - a(A)$: "residual" is the paper's own word for them |
# | What the predictor sees | $T$, the place and time $A$, and the anchor's value | $T$ alone |
# | The predictor | boosting | a random forest |
# | Source rows; labels | 4,000; 500 | a quarter of the rows; a fifth, or four times, the labels |
# | A labelled row's weight | 2 | 8 |
# | The target's split | by time | at random, so that labels come from the test days too |
# | The rows that the source is moved towards | all target rows | the unlabelled ones |
# | The generator | `identity_weight` 0.1; label terms 0.1 | either of them at 1 |
# | `reg` | 0.05 | 0.015, or 0.2 |
#
# The paper could differ from us in several choices at once. So we tried many
# mixtures, and we add the one that came closest to the paper's main result. **It was found by searching** on the test
# days of three pairs of the published study, so it makes the paper look too good there;
# [the manual](../docs/follow-the-paper.md#other-readings) has more.
#
# Each reading runs on the *panel*: a small fixed set of pairs that share no month. A figure that shows a result
# under every such choice is called a *specification curve*.


# %%
def measure(reading: study.Reading) -> tuple[pd.Series, pd.DataFrame]:
    """Gen-ROTDA's scores under this reading, and four differences."""
    methods = reading.methods({name: nine[name] for name in ["Fine-tuning", *OT_METHODS]})
    tasks = {name: reading.task(task) for name, task in pairs.panel.items()}
    result = compare(tasks, methods, settings.variant_seeds, **settings.workers)

    two = {name: methods[name] for name in ["Gen-OTDA", "Gen-ROTDA"]}
    with_spikes = {name: task.spoiled("spikes") for name, task in tasks.items()}
    spiked = compare(with_spikes, two, settings.variant_seeds, **settings.workers)

    mae = {name: result.daily(name) for name in methods}
    rise = {name: spiked.daily(name) - mae[name] for name in two}
    other_ot = (mae["Sinkhorn OTDA"] + mae["ROTDA"] + mae["Gen-OTDA"]) / 3
    differences = {
        "Gen-ROTDA minus Fine-tuning": mae["Gen-ROTDA"] - mae["Fine-tuning"],
        "Gen-ROTDA minus the other OT methods": mae["Gen-ROTDA"] - other_ot,
        "Rise with trimming minus without": rise["Gen-ROTDA"] - rise["Gen-OTDA"],
        "Trimming's gain minus the generator's": mae["Gen-OTDA"] - mae["ROTDA"],
    }
    intervals = [result.interval(gaps) for gaps in differences.values()]
    return result.summary().loc["Gen-ROTDA"], pd.DataFrame(intervals, list(differences))


readings = {"ours": study.Reading()} | study.READINGS | {"closest, by search": study.CLOSEST}
if settings.quick:
    readings = dict(list(readings.items())[:2])
measured = {name: measure(readings[name]) for name in tqdm(readings, "Readings", leave=False)}

# %%
where = pairs.label_of_panel
curve = pd.concat(
    {name: gaps for name, (_, gaps) in measured.items()}, names=["reading", "measured"]
)
by_measure = {what: curve.xs(what, level="measured") for what in curve.index.unique("measured")}
harm, lead, protection, division = by_measure.values()
own = pd.DataFrame({name: errors for name, (errors, _) in measured.items()}).T
caption = (
    "Gen-ROTDA's MAE minus that of Fine-tuning, and its own MAE, in trips, under each reading."
)
page.table(harm.join(own[["mae", "bias"]]), "readings", caption, where, show=False)
caption = "Four differences in MAE, in trips, under each reading."
page.table(curve, "specification_curve", caption, where, show=False)

figure, axes = show.panels(4, 2.2 + 0.3 * len(readings), sharey=True)
titles = ["Multi-year", "Multi-year", "Robustness", "Ablation"]
papers_side = [1, -1, -1, 1]
for ax, (what, gaps), title, side in zip(
    axes, by_measure.items(), titles, papers_side, strict=True
):
    show.dots(ax, gaps, textwrap.fill(f"{what} (trips)", 18), method="Gen-ROTDA")
    reach = max(map(abs, ax.get_xlim()))
    ax.axvspan(0, side * reach, color="#dff2e8", zorder=0)
    ax.set(title=title, xlim=(-reach, reach))
    ax.locator_params(axis="x", nbins=2)
alt = "For each reading, four differences with 95% intervals, and the side that the paper reports."
title = "The specification curve, with 95% intervals; green is the side that the paper reports"
page.figure(figure, "09_readings", title, alt, where)

say(f"""Of the {len(readings)} readings, by their means, Gen-ROTDA is behind Fine-tuning in {(harm.difference > 0).sum()},
and ahead of the mean of the other three OT methods in {(lead.difference < 0).sum()}. With 20% spikes, its MAE rises less than Gen-OTDA's in
{(protection.difference < 0).sum()}. Trimming gains more than the generator in {(division.difference > 0).sum()}. The readings
share their pairs, so these are not independent tests.

With residual features, Gen-ROTDA's MAE minus Fine-tuning's is {with_interval(harm.loc["residual features"], digits)}, against
{with_interval(harm.loc["ours"], digits)} under our reading. [Notebook 13](13_why_moving_hurts.ipynb) runs them on every pair.""")

# %% [markdown]
# ## The answer

# %%
short = verdicts.verdict.str.partition(".")[0].str.lower()
say("\n".join(f"- **{experiment}:** {words}." for experiment, words in short.items()))

# %% [markdown]
# That ends the paper. The remaining notebooks are ours.
#
# **Next:** [10 Beyond the paper](10_beyond_the_paper.ipynb)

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
# # 14 Other places
#
# **Do the paper's findings hold elsewhere, and can its method be repaired where they do not?**
#
# So far, all the evidence is from one system. In a small one, chance decides most of each count, and that hides the differences between
# methods. Here we add three places, and change no setting. Nothing here is the paper's, which used Citi Bike alone.
#
# | Place | What is counted | Publisher |
# |---|---|---|
# | Münster | Bicycles that pass 9 to 23 roadside counters, each March from 2021 to 2026 | [Stadt Münster](https://github.com/od-ms/radverkehr-zaehlstellen), [dl-de/by-2-0](https://www.govdata.de/dl-de/by-2-0) |
# | Pittsburgh | Trips of a small system that grew several times over | [Bike Share Pittsburgh (POGOH)](https://data.wprdc.org/dataset/pogoh-trip-data) |
# | Oslo | Trips of a large system, in its quiet winters | [Oslo Bysykkel](https://oslobysykkel.no/en/open-data) |
#
# *Reads* the trip files, and those of these places. *Writes* the figures `14_*`, the table `places`, and the tables `place_*`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
# You can add any other, such as data = "trips/".
places: str = ""  # the folder with the other places' files; empty is places/
place_seeds: int = 4  # seeds for each place's main task
quick: bool = False  # only one pair of Münster, and fewer points on each curve

# %%
import sys

import numpy as np
import pandas as pd

from genrotda import METHODS, REPAIRED, CountTransfer, compare, read_demand, show, study
from genrotda.method import OT_METHODS, default_predictor
from genrotda.show import answer, listed, say, with_interval
from genrotda.study import claims

settings = study.read_parameters(globals())
home = study.Pairs(settings)
page = show.Page(settings.out, simulated=home.simulated, digits=1)

# %% [markdown]
# ## The data
#
# Each function below gives one month's demand table, so copy the one that is most like your own files, and put your own path in the place of
# `study.place_file(...)`. That call takes a file from the folder `places`, or else downloads it once.
# **We tested the downloads on a local server only, and not at these addresses.**
#
# Münster has a file for each counter and month. We name the counters, so that the study stays the same when the city adds one.

# %%
COUNTERS = {  # by the years that they cover
    range(2019, 2027): "100031297 100034978 100034980 100034981 100034982 100034983 100035541",
    range(2020, 2027): "100031300 100053305",
    range(2023, 2027): "100020113",
    range(2024, 2025): "300038855",
    range(2024, 2027): """300037405 300037544 300037920 300037925 300037926 300037928
                          300037931 300037932 300037933 300037936 300039328 300039331""",
}


def muenster_as_published(month: str) -> pd.DataFrame:
    site = "https://raw.githubusercontent.com/od-ms/radverkehr-zaehlstellen/main"
    running = [ids for span, ids in COUNTERS.items() if int(month[:4]) in span]
    tables = []
    for counter in " ".join(running).split():
        name = f"{counter}/{month}.csv"
        file = study.place_file(settings, f"muenster/{name}", f"{site}/{name}")
        table = pd.read_csv(file, usecols=[0, 1])  # the time, and the total of both directions
        tables.append(table.set_axis(["hour", "trips"], axis=1).assign(station_id=counter))
    return pd.concat(tables)


def muenster(month: str) -> pd.DataFrame:
    return read_demand(muenster_as_published(month), month, timezone="Europe/Berlin")


def oslo(month: str) -> pd.DataFrame:
    site = "https://data.urbansharing.com/oslobysykkel.no/trips/v1"
    url = f"{site}/{month.replace('-', '/')}.csv"
    file = study.place_file(settings, f"oslo/oslo-{month}.csv", url)
    return read_demand(file, month, timezone="Europe/Oslo")  # its times are in UTC


# %% [markdown]
# Pittsburgh's files have no fixed addresses. Save [its trips](https://data.wprdc.org/dataset/pogoh-trip-data) of the twelve months below into
# `places/pittsburgh/`, under names such as `march-2025.xlsx`. Add [its list of stations](https://data.wprdc.org/dataset/station-locations) as
# `pogoh-station-locations-october-2025.xlsx`.


# %%
def pittsburgh(month: str) -> pd.DataFrame:
    name = pd.Period(month).strftime("%B-%Y").lower()
    trips = study.place_file(settings, f"pittsburgh/{name}.xlsx")
    stations = study.place_file(settings, "pittsburgh/pogoh-station-locations-october-2025.xlsx")
    table = pd.read_excel(trips, engine="calamine")
    roles = {"start": "Start Date", "station_id": "Start Station Id", "seconds": "Duration"}
    return read_demand(table, month, columns=roles, stations=stations, timezone="America/New_York")


wanted = {
    "Münster": (muenster, "2021-03 2022-03 2023-03 2024-03 2025-03 2026-03"),
    "Pittsburgh": (
        pittsburgh,
        """2023-01 2024-01 2025-01 2023-03 2024-03 2025-03
           2023-06 2024-06 2025-06 2022-10 2023-10 2024-10""",
    ),
    "Oslo": (oslo, "2021-12 2022-12 2023-12 2022-01 2023-01 2024-01 2022-02 2024-02"),
}

# %%
if settings.quick:
    wanted = {"Münster": (muenster, "2025-03 2026-03")}
    say("**A quick run takes one pair of Münster, and leaves out Pittsburgh and Oslo.**")
if home.simulated:
    wanted = {}
    say("**A simulated run leaves out Münster, Pittsburgh and Oslo.** We never simulate them.")

cities = {home.city: home}
for name, (read, its_months) in wanted.items():
    try:
        demand = {one: read(one) for one in its_months.split()}
        cities.setdefault(name, study.Pairs.of(name, demand, settings))
    except OSError as error:
        say(f"**{name} is left out:** {show.as_text(error)}.")
        advice = "If you have its files, name their folder in the parameter places."
        print(f"{name} is left out: {error}. {advice}", file=sys.stderr)  # a batch run shows this
page.label = ", ".join(cities)

# %%
facts = {}
for name, city in cities.items():
    rows = pd.concat(city.demand.values())
    facts[name] = {
        "pairs": len(city.same_month),
        "main task": city.main_name,
        "its stations": city.main.test.station_id.nunique(),
        "trips per station-hour": rows.trips.mean(),
        "share of zeros": (rows.trips == 0).mean(),
    }
facts = pd.DataFrame.from_dict(facts, orient="index").rename_axis("place")
page.table(facts, "place_data", "The pairs of months, and the size of their counts.", digits=2)

# %% [markdown]
# ### Look at the data first
#
# Münster publishes its counts raw, with their faults. If this run has Münster, the figure shows some.

# %%
if "Münster" in cities and "2025-03" in cities["Münster"].demand:
    raw = muenster_as_published("2025-03").astype({"hour": "datetime64[us]"})
    clean = cities["Münster"].demand["2025-03"]
    figure, axes = show.panels(2, 3.6, sharey=True)
    for ax, title, rows in zip(axes, ["As published", "As read"], [raw, clean], strict=True):
        hourly = rows.pivot_table("trips", "station_id", rows.hour.dt.floor("h"), "sum")
        hourly = hourly.reindex(columns=pd.date_range("2025-03-01", periods=31 * 24, freq="h"))
        days = (1, 32, len(hourly) + 0.5, 0.5)
        image = ax.imshow(
            hourly + 1, "viridis", "log", aspect="auto", interpolation="none", extent=days
        )
        ax.set(title=title, xlabel="day")
        ax.grid(False)
    axes[0].set(ylabel="counter")
    figure.colorbar(image, label="1 + bicycles an hour")
    alt = "Each counter's hours, as published and as read. One counter has only zeros from day 12."
    page.figure(figure, "14_faults", "White is unknown", alt, "Münster, March 2025", wide=True)
    say("""One counter breaks on 12 March and then writes zeros. Most files stop before the last day. One counter changes from
quarters to whole hours. `read_demand` gives no row where a count is unknown, and adds up only whole hours. Other faults
stay, since we cannot tell them from real changes: one counter has a spike on 29 March, and another counts half as many in 2026.
Münster gives no positions, so the anchor knows a counter only by the rank of its id.""")

# %% [markdown]
# ## The methods in each place
#
# A count of 200 has larger errors than a count of 0.1. So from here on, we give each error **in percent of Fine-tuning's** on the
# same pair and seed. To save time, each pair gets one seed. But where all pairs are linked by shared months, as Münster's are, an
# interval needs several. In a full run, Münster has the paper's own calendar: nine pairs of Marches, and 2025 → 2026 as the main task.

# %%
OURS = "CountTransfer (ours)"
ten = METHODS | {OURS: CountTransfer()}
no_anchor = {"No anchor": METHODS["Fine-tuning"] | {"anchor": "none"}}


def run(tasks: dict, methods: dict, repeats: int = settings.pair_seeds) -> study.Comparison:
    """Pairs that are all linked get `repeats` seeds, and others get one."""
    if study.groups_of(tasks).nunique() > 1:
        repeats = 1
    return compare(tasks, settings.applied_to(methods), repeats, **settings.workers)


def in_percent(result: study.Comparison, gaps: pd.DataFrame, score: str = "mae") -> study.Interval:
    """Daily differences, over Fine-tuning's score."""
    return result.interval(100 * gaps / result.daily("Fine-tuning", score).mean())


def change(result: study.Comparison, method: str, score: str = "mae") -> study.Interval:
    """A method's score minus Fine-tuning's, in percent."""
    gaps = result.daily(method, score) - result.daily("Fine-tuning", score)
    return in_percent(result, gaps, score)


results = {name: run(city.tasks, ten | no_anchor) for name, city in cities.items()}


# %%
def changes(result: study.Comparison, methods: list[str]) -> pd.DataFrame:
    """The change in the MAE with its interval, those in two more scores, and the bias."""
    table = pd.DataFrame([change(result, m) for m in methods], pd.Index(methods, name="method"))
    table["whole numbers"] = [change(result, m, "mae_whole").difference for m in methods]
    table["RMSE"] = [change(result, m, "rmse").difference for m in methods]
    table["bias (%)"] = 100 * result.summary().bias
    return table


def side_by_side(tables: dict[str, pd.DataFrame], name: str, title: str, alt: str) -> None:
    """One panel for each place, with a scale of its own."""
    height = 1.7 + len(next(iter(tables.values()))) / 3
    figure, axes = show.panels(len(tables), height, sharey=True, squeeze=False)
    for ax, (place, table) in zip(axes.flat, tables.items(), strict=True):
        show.dots(ax, table, "change in MAE (%)")
        ax.locator_params(axis="x", nbins=3)
        ax.set_title(place, parse_math=False)
    page.figure(figure, name, f"{title}, with 95% intervals; below 0 is better", alt)


errors = {name: changes(result, [*ten, *no_anchor]) for name, result in results.items()}
close = {
    name: table.drop(["Anchor-only", "Target-only", "Fine-tuning"])
    for name, table in errors.items()
}
alt = "For each place, the MAE of eight methods relative to Fine-tuning's, with 95% intervals."
side_by_side(close, "14_places", "The MAE against Fine-tuning's, over all pairs", alt)
caption = "Each method's MAE, MAE of whole numbers and RMSE, minus Fine-tuning's, in percent."
page.table(pd.concat(errors, names=["place"]), "place_errors", caption, show=False)

each = [
    f"{with_interval(table.loc['Gen-ROTDA'], 1)} in {show.as_text(name)}"
    for name, table in errors.items()
]
say(f"""**The scales differ.** *No anchor* is Fine-tuning without step 1. Gen-ROTDA changes Fine-tuning's MAE, in percent, by {", ".join(each)}.
`CountTransfer` predicts the mean. Where most counts are 0, the MAE favours predictions below the mean, so its dot can lie to the right.
[The last section](#which-method-for-which-data) compares whole numbers.""")

# %% [markdown]
# ## The paper's four findings
#
# We need two more runs: each main task with more seeds, and all pairs with 20% spikes. Spikes were the harmful kind of abnormal row in
# [notebook 07](07_robustness.ipynb).

# %%
on_main, spiked = {}, {}
for name, city in cities.items():
    on_main[name] = run({city.main_name: city.main}, METHODS, settings.place_seeds)
    with_spikes = {pair: task.spoiled("spikes") for pair, task in city.tasks.items()}
    spiked[name] = run(with_spikes, {method: METHODS[method] for method in OT_METHODS})

# %%
main_tasks = pd.concat(
    {name: result.summary() for name, result in on_main.items()}, names=["place"]
)
caption = "The errors on each place's main task, in trips."
page.table(main_tasks, "place_main_results", caption, digits=3, show=False)
if "Münster" in cities:
    say(f"""On the paper's own years in Münster, {cities["Münster"].main_name}, the MAEs from the lowest up are:
{show.ranking(on_main["Münster"].summary().mae, 1)}.""")

# %%
robustness, ablation = {}, {}
missing = {
    "no trimming": "Gen-OTDA",
    "no generator": "ROTDA",
    "neither": "Sinkhorn OTDA",
    "no move at all": "Fine-tuning",
}
for name, result in results.items():
    rise = {method: spiked[name].daily(method) - result.daily(method) for method in OT_METHODS}
    robustness[name] = {method: in_percent(result, rise[method]).difference for method in rise}
    robustness[name] |= in_percent(result, rise["Gen-ROTDA"] - rise["Gen-OTDA"])._asdict()

    loss = {part: result.daily(m) - result.daily("Gen-ROTDA") for part, m in missing.items()}
    ablation[name] = {part: in_percent(result, loss[part]).difference for part in loss}
    ablation[name] |= in_percent(result, loss["no trimming"] - loss["no generator"])._asdict()

caption = "Robustness: the rise in MAE with 20% spikes, in percent. The difference is Gen-ROTDA's minus Gen-OTDA's."
page.table(pd.DataFrame(robustness).T.rename_axis("place"), "place_robustness", caption)
caption = "Ablation: the rise in Gen-ROTDA's MAE without a part, in percent. The difference is the first column minus the second."
page.table(pd.DataFrame(ablation).T.rename_axis("place"), "place_ablation", caption)

# %% [markdown]
# In the first table, a negative difference means that trimming protects the transport. But read the rises too. In our published run, Münster's
# error rises much even with trimming, so the protection is only partial there. In Oslo, the means point the other way. In the second table, a
# positive number means that the part is useful.
#
# The verdicts follow [the rules of notebook 09](09_claims.ipynb), on differences in trips. For the first place, trust that notebook, which has more seeds.
# *Main results* here asks the paper's question of each place's main task. The paper claims it for one task of Citi Bike, so a "no" refutes nothing.
#
# Pittsburgh has only four groups of pairs that share no month, and Oslo three. Their intervals are wide, so we also say how many of an
# experiment's findings hold by their *means*. That is weaker evidence.

# %%
findings = {}
for name, city in cities.items():
    findings[name] = {
        "Main results": claims.main_results(on_main[name], city.margin),
        "Multi-year": claims.multi_year(results[name], city.margin),
        "Robustness": claims.robustness(results[name], {"spikes": spiked[name]}, city.margin),
        "Ablation": claims.ablation(results[name], city.margin),
    }


def in_words(judged: pd.DataFrame) -> str:
    side, _, bound = judged["the paper needs"].str.partition().T.to_numpy()
    holds = (judged.difference > bound.astype(float)) == (side == "above")
    return f"{claims.verdict(judged)}. By the means: {holds.sum()} of {len(holds)}."


verdicts = pd.DataFrame(findings).T.map(in_words).rename_axis("place")
page.table(
    verdicts,
    "places",
    "Which of the paper's findings come out where, with fewer seeds than in notebook 09.",
)

evidence = {name: pd.concat(four, names=["experiment"]) for name, four in findings.items()}
caption = "Each finding, with the comparison that decides it, in trips."
page.table(pd.concat(evidence, names=["place"]), "place_evidence", caption, digits=4, show=False)

# %% [markdown]
# ## Why do the places differ?
#
# Our guess is the size of the counts. By chance alone, a count of 200 varies by about 7%, and a count of 1 by 100%. With large counts,
# the lags say almost exactly what comes next. Then any step that disturbs their link with the label shows in the error:
#
# - The **anchor** is a rough model from few rows. The predictor gets the plain lags, and must undo the anchor's error with a few small trees.
# - **Moving** changes a row's lags, and keeps its label.
#
# With small counts, the lags are mostly chance, so there is little to disturb. But the places differ in much else. To test the
# guess, we change the size alone: we keep each of Münster's bicycles with some chance, and so *thin* its counts down to Oslo's level.
# If the guess is right, both effects fade, and the other places lie near that curve.


# %%
def effects(result: study.Comparison) -> pd.DataFrame:
    """What the anchor and the move each do to the MAE, in percent of Fine-tuning's."""
    anchor = in_percent(result, result.daily("Fine-tuning") - result.daily("No anchor"))
    names = pd.Index(["the anchor", "moving"], name="effect")
    return pd.DataFrame([anchor, change(result, "Gen-ROTDA")], names)


two = {name: METHODS[name] for name in ["Fine-tuning", "Gen-ROTDA"]}
three = two | no_anchor
size = facts["trips per station-hour"]
by_size = {(name, 1.0, size[name]): effects(result) for name, result in results.items()}
thinning = {}
if "Münster" in cities:
    whole = cities["Münster"]
    for share in [1, 1 / 2048] if settings.quick else [1, 1 / 8, 1 / 64, 1 / 256, 1 / 2048]:
        rng = np.random.default_rng(0)
        fewer = {
            one: table.assign(trips=rng.binomial(table.trips, share))
            for one, table in whole.demand.items()
        }
        thinned = study.Pairs.of("Münster", fewer, settings)
        result = run(thinned.tasks_of(list(whole.panel)), three)
        thinning["Münster", share, share * size["Münster"]] = effects(result)

# %%
levels = ["place", "share kept", "trips per station-hour"]
real, curve = pd.concat(by_size, names=levels), pd.concat(thinning or by_size, names=levels)
both = pd.concat({"all": real} | ({"panel, thinned": curve} if thinning else {}), names=["pairs"])
caption = "What the anchor and the move do to the MAE, in percent. The thinning is simulated."
page.table(both, "place_thinning", caption, show=False)

figure, axes = show.panels(2, 4.2, sharex=True)
for ax, effect in zip(axes, ["the anchor", "moving"], strict=True):
    if thinning:
        line = curve.xs(effect, level="effect").droplevel(levels[:2])
        ax.plot(line.difference, "o-", color=show.GREY, label="Münster's panel, thinned")
        ax.fill_between(line.index, line.low, line.high, color="#e4e4e4", lw=0)
    for (name, _, trips), marker in zip(by_size, "sD^v", strict=False):
        ax.plot(trips, real.difference[name, 1.0, trips, effect], marker, ms=10, label=name)
    ax.axhline(0, color="black", lw=0.8)
    ax.set(title=f"The effect of {effect}", xscale="log", xlabel="trips per station-hour")
axes[0].set(ylabel="change in MAE (%)\nabove 0, it hurts")
show.legend_below(figure, axes[0], columns=5)
alt = "The effects of the anchor and of moving against the size of the counts, for thinned counts and real places."
title = "Does the size of the counts decide? The band is a 95% interval"
page.figure(figure, "14_thinning", title, alt, f"{page.label}; the thinning is simulated")

if thinning:
    full, *_, thinnest = (table.difference for table in thinning.values())
    say(f"""The curve is for Münster's *panel*: the pairs that share no month ({len(whole.panel)}). From the full counts to the thinnest, the effect of the anchor goes from
{full["the anchor"]:+z.1f}% to {thinnest["the anchor"]:+z.1f}%, and that of moving from {full["moving"]:+z.1f}% to {thinnest["moving"]:+z.1f}%.
So few pairs give a wide band, above all for moving.""")

# %% [markdown]
# ## A repair within the paper's frame
#
# We keep the four steps, the rows and the predictor, and change two things. Together they are `GenROTDA(A, T, **REPAIRED)`.
#
# 1. **New features.** In place of the lags $T$, the steps get two kinds of residual. $T - a(A)$ contains the anchor's error, so the
#    predictor can easily undo it. This may be what the paper itself means by "residual features". $T - u(A)$ says how unusual each lag is: $u$ is a second anchor, which learns the usual lags.
# 2. **Move only if it helps.** We fit the predictor on the source alone, once moved and once unmoved, and score both on the labelled target
#    rows. The move is kept only if it lowers their MAE by more than two standard errors. This check is cheap, and no guarantee: the final fit
#    also learns from the labelled rows, which can make a move needless.
#
# We chose this on the *early* pairs of all four places, whose target is 2024 or before, with Münster's 2019 and 2020 too. We tried about twenty
# variants there. The *later* pairs were scored once, afterwards. Oslo has none, so its result is no independent test.
# Our aim was to be no worse than Fine-tuning anywhere, and 20% better on counters.

# %%
FIXED = "Repaired (ours)"
repairs = {
    "New features, no move": REPAIRED | METHODS["Fine-tuning"] | {"check_move": False},
    "New features, always moved": REPAIRED | {"check_move": False},
    FIXED: REPAIRED,
}
repaired, fairest = {}, {}
for name, city in cities.items():
    result = run(city.tasks, three | repairs, settings.stress_seeds)
    early = [pair for pair in city.same_month if int(pair[-4:]) <= 2024]
    later = [pair for pair in city.same_month if pair not in early]
    for when, chosen in {"early": early, "later": later}.items():
        if chosen:
            part = result.select(*chosen)
            mae = part.scores.pivot_table("mae", ["task", "seed"], "method")
            has_moved = mae[FIXED] != mae["New features, no move"]
            table = changes(part, ["Gen-ROTDA", *no_anchor, *repairs])
            table["fits that moved (%)"] = [100, 0, 0, 100, 100 * has_moved.mean()]
            repaired[name, when] = table.assign(count=len(chosen))
            fairest[name] = when

# %%
shown = {f"{name}\n{when} pairs": repaired[name, when] for name, when in fairest.items()}
alt = "For each place, the MAE of Gen-ROTDA and of three steps of the repair, relative to Fine-tuning's."
side_by_side(shown, "14_repair", "The repair against Fine-tuning", alt)

every_step = pd.concat(repaired, names=["place", "pairs"])
caption = "The MAE, the MAE of whole numbers and the RMSE, minus Fine-tuning's, in percent."
page.table(every_step, "place_repair_steps", caption, show=False)
page.table(every_step.xs(FIXED, level="method"), "place_repair", f"The repaired method. {caption}")

lines = []
for name, when in fairest.items():
    step = repaired[name, when].difference
    features = step["New features, no move"]
    lines.append(f"""- **{show.as_text(name)},** {when} pairs: the features change the MAE by {features:+z.1f}%, and the moves that
were kept by a further {step[FIXED] - features:+z.1f}%. Simply dropping the anchor gives {step["No anchor"]:+z.1f}%.""")
worse = [
    f"{name}'s {when} pairs, by {table.difference[FIXED]:.1f}%"
    for (name, when), table in repaired.items()
    if table.low[FIXED] > 0
]
say(
    "\n".join(lines)
    + f"\n\nThe repaired method is clearly worse than Fine-tuning on: {listed(worse, '; ')}."
)

# %%
if "Münster" in cities:
    as_worded = {"Fine-tuning": two["Fine-tuning"], "Gen-ROTDA": {"residual_features": True}}
    result = run(cities["Münster"].tasks, as_worded, settings.stress_seeds)
    say(f"""To be fair to the paper: if it means $T - a(A)$, and always moves, Gen-ROTDA changes the MAE on all of Münster's pairs by
{with_interval(change(result, "Gen-ROTDA"), 1)} percent.""")

# %% [markdown]
# ## Exercise
#
# Our predictor has only 60 small trees, which suits small counts. On Münster's main task, how much of the anchor's harm is left with 300?

# %% jupyter={"source_hidden": true} tags=["solution"]
place = "Münster" if "Münster" in cities else home.city
larger = {"predictor": default_predictor().set_params(max_iter=300)}
main_task = {cities[place].main_name: cities[place].main}
few = effects(run(main_task, three, 2)).difference
many = effects(run(main_task, {m: own | larger for m, own in three.items()}, 2)).difference
answer(f"""In {show.as_text(place)}, the anchor's effect goes from {few["the anchor"]:+z.1f}% to **{many["the anchor"]:+z.1f}%**, and that of moving from
{few["moving"]:+z.1f}% to {many["moving"]:+z.1f}%. What more trees remove was a fault of our predictor, and not of the paper's idea.""")

# %% [markdown]
# ## Which method for which data

# %%
advice = {}
for name, result in results.items():
    bias = result.by_task("bias")[OURS]
    advice[name] = {
        **change(result, OURS, "mae_whole")._asdict(),
        "RMSE": change(result, OURS, "rmse").difference,
        "bias (%)": 100 * bias.mean(),
        "worst bias (%)": 100 * bias[bias.abs().idxmax()],
        "on the pair": bias.abs().idxmax(),
    }
advice = pd.DataFrame.from_dict(advice, orient="index").rename_axis("place")
caption = "CountTransfer's MAE of whole numbers, and its RMSE, minus Fine-tuning's, in percent."
page.table(advice, "place_count_transfer", caption)

# %% [markdown]
# This advice is from our published runs. Only one place has large counts, and none lies between 2 and 200 an hour.
#
# | Your data | Use | Because |
# |---|---|---|
# | Large counts, as on Münster's counters | `CountTransfer`. Otherwise `REPAIRED`, or simply Fine-tuning with no anchor | The plain anchor and the move both do much harm here |
# | About one count an hour | `CountTransfer`, or else Fine-tuning | Chance decides most of the error, so no method gains much |
# | Nearly all zeros | Fine-tuning, or `CountTransfer` if demand is steady | Read the RMSE and the bias, since the MAE rewards predicting too little |
# | A sensor that drifted while demand stayed | Gen-ROTDA | Moving corrects that kind of shift, which we simulated in [notebook 13](13_why_moving_hurts.ipynb) |
# | All past counts | [The forecaster](10_beyond_the_paper.ipynb) | It sees the whole city's newest counts |
#
# **Where `CountTransfer` fails.** It learns the usual level before the test days, and then sees only a row's own lags. At a quiet station, those
# cannot show a sudden fall in demand. So it predicts far too many trips at Christmas in Oslo. It also reads the
# lags as extra labels, which the paper's setting does not allow, and it works only for hourly counts.
#
# ## The answer

# %%
lines = [
    f"""- **{show.as_text(name)}:** {with_interval(repaired[name, when].loc["Gen-ROTDA"], 1)} for Gen-ROTDA, and {with_interval(repaired[name, when].loc[FIXED], 1)} when repaired, on the {when} pairs."""
    for name, when in fairest.items()
]
say("The MAE minus Fine-tuning's, in percent:\n\n" + "\n".join(lines))

# %% [markdown]
# In our published run:
#
# - **The findings travel only in part.** Gen-ROTDA is nowhere the best of the nine. Trimming helps in Münster too. Pittsburgh and Oslo have too few independent pairs to say.
# - **With large counts, our version of the paper's steps hurts.** Thinning suggests that the size of the counts is the cause. A larger predictor removes
#   most of the anchor's harm, but not that of moving. If the paper means $T - a(A)$ by its features, it does far less harm.
# - **The repair only just meets our aim on counters,** and much of that gain only undoes the anchor's harm. With small counts it is within 1% of Fine-tuning,
#   and once slightly worse.
# - **In Münster, all its gain is from the features, and none from the transport.** The check refused every move there and in Jersey City, and most moves elsewhere.

# %% [markdown]
# **Next:** this was the last notebook. In [the homework](../homework/homework.ipynb), you write the
# four steps yourself.

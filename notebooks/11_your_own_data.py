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
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 11 Your own data
#
# **How do these methods do on your system, and what will tomorrow look like?**
#
# Set `before` and `after` to two files or folders, of trips or of counts per hour. The later period
# needs some days past `test_from`. From a terminal:
#
# ```
# ./run_all.sh --only 11 -p before last-year.csv -p after this-year.csv
# ```
#
# Left empty, they are the two months of the project's main task.
#
# *Reads* those two. *Writes* the figures `11_*`, the tables `own_account`, `own_periods` and
# `own_backtest`, and `figures/forecast/next_24_hours.csv`.

# %% tags=["parameters"]
before = ""  # the earlier period: a file or a folder
after = ""  # the later period
before_month = ""  # such as "2025-02", to take one month out of more
after_month = ""
stations = ""  # a file of station_id, lat and lng, if the counts have no positions
columns = {}  # for an unknown layout, such as {"start": "Out", "station_id": "Dock"}
dayfirst = None  # True or False, if dates such as 01/02/2025 are ambiguous
# Data and outputs; docs/running.md describes each parameter.
data = ""  # a folder of trip files; empty downloads them
out = ""  # empty writes to runs/interactive
simulated = False
system = "jc"
month = 3
years = [2021, 2022, 2023, 2024, 2025, 2026]
timezone = ""
# The protocol
min_seconds = 60
min_trips = 10
unlabelled_from = 8
test_from = 15
n_source = 4000
n_labelled = 500
n_unlabelled = 1000
seeds = 10
# The method
keep_mass = 0.8
reg = 0.05
target_weight = 2.0
# Workers
n_jobs = -1
scheduler = ""

# %%
import numpy as np
import pandas as pd

from genrotda import METHODS, DemandForecaster, read_demand
from genrotda.show import plots
from genrotda.show.page import Page, say
from genrotda.study import shift
from genrotda.study.baselines import naive_forecasts
from genrotda.study.cache import project_root
from genrotda.study.context import Study
from genrotda.study.experiments import Trial
from genrotda.study.scores import against, error_sums, scores
from genrotda.study.tasks import active, make_task

study = Study.of(globals())

# %% [markdown]
# ## Read
#
# Relative paths start at the project's folder. If a file is ambiguous, the error names the
# parameter that settles it, such as `timezone` for times in UTC. A few stray trips from a
# neighbouring month are set aside, so that they do not pass for a nearly empty day.


# %%
def read(path: str, month: str) -> pd.DataFrame:
    demand = read_demand(
        project_root() / path,
        month or None,
        min_seconds=min_seconds,
        columns=columns,
        stations=project_root() / stations if stations else None,
        timezone=timezone or None,
        dayfirst=dayfirst,
    )
    stray = demand.hour.dt.to_period("M").isin(
        pd.PeriodIndex(demand.attrs["stray_months"], freq="M")
    )
    demand.attrs["account"]["of these, strays set aside"] = int(demand.trips[stray].sum())
    return demand[~stray]


if bool(before) != bool(after):
    raise ValueError("Give both before and after, or neither.")
if before:
    past, current = read(before, before_month), read(after, after_month)
    label = f"Your data, {past.hour.min():%B %Y} → {current.hour.min():%B %Y}"
else:
    past, current = (study.demand[when] for when in study.pairs[-1])
    label = study.label
if past.hour.max() >= current.hour.min():
    raise ValueError("before must end before after begins; see before_month and after_month.")
page = Page(out, label, simulated if before else study.origin.simulated)

# %%
periods = {"before": past, "after": current}
page.table(shift.accounts(periods), "own_account")

# %% [markdown]
# Check this account first. Rows read, less those dropped for each reason, are the rows counted. A
# large number beside any reason deserves a look at the files.
#
# ## The shift between the periods

# %%
page.table(shift.describe(periods), "own_periods", digits=2)
figure, (by_day, by_hour) = plots.panels(2)
for (name, demand), colour in zip(periods.items(), [plots.SOURCE, plots.TARGET], strict=True):
    per_day = demand.resample("D", on="hour").trips.sum(min_count=1)
    by_day.plot(range(1, len(per_day) + 1), per_day, color=colour, label=name)
    by_hour.plot(
        demand.groupby("hour").trips.sum().groupby(lambda at: at.hour).mean(), color=colour
    )
by_day.set(xlabel="day of the period", ylabel="trips per day", ylim=0)
by_hour.set(xlabel="hour of the day", ylabel="trips per hour", ylim=0)
plots.legend_below(figure, by_day)
alt = "Trips per day, and mean trips by hour of the day, in both periods."
page.figure(figure, "11_shift", "Demand in both periods", alt)

# %% [markdown]
# A break in a line is a day without any trip. It counts as unobserved, not as zero demand.

# %%
places = shift.compare_stations(past, current)
task = make_task(label, past, current, min_trips, unlabelled_from, test_from)
figure, ax = plots.panels(height=5)
plots.station_map(ax, places)
alt = "Stations by longitude and latitude, sized by trips and marked as kept, new or gone."
page.figure(figure, "11_station_map", "Stations, with areas in proportion to their trips", alt)
say(f"{shift.overlap_note(places)} In the backtest: {task.position_note}")

# %% [markdown]
# Only stations with a position are drawn. Many "new" ones lying on top of "gone" ones mean that the
# ids changed.
#
# ## Backtest
#
# Everything is scored one hour ahead, from day `test_from` of the later period on, at the stations
# with at least `min_trips` trips before then. The paper's nine methods get samples, as in [notebook
# 05](05_main_results.ipynb). The forecaster and the baselines get every earlier count, as in
# [notebook 10](10_beyond_the_paper.ipynb).

# %%
old, new = (active(demand, min_trips, test_from - 1) for demand in (past, current))
predicted = DemandForecaster().fit(old, new[new.day < test_from]).predict(new)
rivals = naive_forecasts(old, new)[["Always zero", "Same hour last week", "Profile mean"]]
rivals["Forecaster (ours), mean"] = predicted["mean"]
rivals["Forecaster (ours)"] = predicted["median"]
tested = new.set_index(["station_id", "hour"]).index.isin(
    task.test.set_index(["station_id", "hour"]).index
)

# %%
others = [
    error_sums(new[tested], values[tested].to_numpy()).assign(method=name, seed=seed)
    for name, values in rivals.items()
    for seed in range(seeds)  # they draw no samples, so every seed is the same
]
results = pd.concat([study.run([Trial(task, METHODS)]), *others])
table = scores(results, ["method", "seed"]).groupby("method", sort=False).mean()
page.table(table, "own_backtest")

# %%
figure, ax = plots.panels(height=4.2)
plots.dots(ax, against(results, "Gen-ROTDA"), "MAE minus Gen-ROTDA's (trips)\n← better | worse →")
alt = "Each method's MAE minus that of Gen-ROTDA, as dots with 95% intervals."
page.figure(figure, "11_backtest", "The backtest against Gen-ROTDA, with 95% intervals", alt)

# %%
covered = new.trips.between(predicted.low, predicted.high)[tested].mean()
bias = predicted["mean"][tested].sum() / new.trips[tested].sum() - 1
say(f"""An interval that misses the vertical line is a clear difference. The forecaster appears twice:
its median is made for the MAE, and its mean for the RMSE. Where nearly all counts are zero,
"Always zero" is hard to beat on the MAE, and the RMSE says more. The forecaster's 90% interval covered {covered:.1%} of
{tested.sum():,} counts, and its total was off by {bias:+.1%}.""")

# %% [markdown]
# ## The next 24 hours
#
# Now the forecaster is fitted on everything, with every station, to look a day ahead. Use `mean`
# for sums over stations or hours, `median` for a single best guess, and `low` to `high` to plan for
# the range.

# %%
tomorrow = DemandForecaster(horizon=24).fit(past, current).forecast(current)
page.csv(tomorrow, "forecast/next_24_hours.csv")
end, hour = current.hour.max(), pd.Timedelta(hours=1)
recent = current[current.hour > end - 72 * hour].resample("h", on="hour").trips.sum(min_count=1)
ahead = tomorrow.groupby("hour")["mean"].sum()
figure, ax = plots.panels(height=3)
ax.plot((recent.index - end) / hour, recent, color="black", label="observed")
ax.plot(
    (ahead.index - end) / hour, ahead, label="forecast mean", **plots.style("Forecaster (ours)")
)
ax.set(
    xlabel=f"hours after {end:%a %d %b %Y, %H:%M}",
    ylabel="trips per hour",
    xticks=np.arange(-72, 25, 12),
)
plots.legend_below(figure, ax)
alt = "Trips per hour at all stations over the last three days, then the next day's forecast."
page.figure(figure, "11_next_24_hours", "The next 24 hours, summed over all stations", alt)

# %% [markdown]
# The forecast knows the weekday and the recent level. It knows no weather forecast and no holidays.
#
# ## The answer

# %%
nine = table.mae[list(METHODS)]
say(f"""Of the paper's nine methods, **{nine.idxmin()}** has the lowest MAE here, {nine.min():.3f};
Gen-ROTDA has {nine["Gen-ROTDA"]:.3f}. The forecaster has **{table.mae["Forecaster (ours)"]:.3f}**. It
expects {ahead.sum():,.0f} trips from {tomorrow.station_id.nunique():,} stations in the next 24 hours;
`figures/forecast/next_24_hours.csv` in the output folder has them by station.""")

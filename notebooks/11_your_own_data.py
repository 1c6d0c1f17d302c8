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
# *Reads* those two. *Writes* the figures `11_*`, the tables `own_account`, `own_unobserved`,
# `own_periods` and `own_backtest`, and `figures/forecast/next_24_hours.csv`.

# %% tags=["parameters"]
from genrotda.study.settings import DEFAULT

# Put your own values here, and run all cells again.
before = DEFAULT.before  # the earlier period, such as "last-year.csv"
after = DEFAULT.after  # the later period
before_month = DEFAULT.before_month
after_month = DEFAULT.after_month
stations = DEFAULT.stations  # a file of positions, if the counts have none
columns = DEFAULT.columns  # such as {"start": "Out", "station_id": "Dock"}
timezone = DEFAULT.timezone
dayfirst = DEFAULT.dayfirst

# %%
import numpy as np
import pandas as pd

from genrotda import METHODS, CountTransfer, DemandForecaster, compare, read_demand
from genrotda.project import project_root
from genrotda.show import labels, plots
from genrotda.show.page import Page
from genrotda.show.stepping import read_parameters
from genrotda.show.text import say
from genrotda.study import shift
from genrotda.study.baselines import naive_forecasts
from genrotda.study.months import Months
from genrotda.study.rule import shift_of
from genrotda.study.tasks import active, make_task
from genrotda.study.tolerance import lowest, tolerance

settings = read_parameters(globals())

# %% [markdown]
# ## Read
#
# Relative paths start at the project's folder. If a file is ambiguous, the error names the
# parameter that settles it, such as `timezone` for times in UTC. You can add any
# such parameter to the first cell, for example `encoding = "cp1252"`.


# %%
def read(path: str, month: str) -> pd.DataFrame:
    return read_demand(
        project_root() / path,
        month or None,
        min_seconds=settings.min_seconds,
        columns=settings.columns,
        stations=project_root() / settings.stations if settings.stations else None,
        timezone=settings.timezone or None,
        dayfirst=settings.dayfirst,
        encoding=settings.encoding or None,
    )


# %%
if bool(settings.before) != bool(settings.after):
    raise ValueError("Give both before and after, or neither.")
if settings.before:
    past = read(settings.before, settings.before_month)
    current = read(settings.after, settings.after_month)
    label = f"Your data, {past.hour.min():%B %Y} → {current.hour.min():%B %Y}"
    page = Page(settings.out, label, settings.simulated)
else:
    months = Months(settings)
    past, current = months.tables(months.main_name)
    page = Page(settings.out, labels.label(months), months.simulated)
if past.hour.max() >= current.hour.min():
    raise ValueError("before must end before after begins; see before_month and after_month.")

# %%
periods = {"before": past, "after": current}
page.table(shift.accounts(periods), "own_account")

# %% [markdown]
# Check this account first. Rows read, less those dropped for each reason, are the rows counted. A
# large number beside any reason deserves a look at the files.
#
# An hour without a departure is a row with 0 trips, unless it was not observed: the feed was down,
# the export had ended, or the station was not there. Such hours have no row, so no model learns
# from them and none is scored on them.

# %%
page.table(shift.unobserved(periods), "own_unobserved")
say(shift.gaps_note(periods))

# %% [markdown]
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
# A break in a line is a day that was not observed. A day that was observed in part shows only the
# trips of that part; the list of gaps above names both.

# %%
places = shift.compare_stations(past, current)
task = make_task(page.label, past, current, settings)
figure, ax = plots.panels(height=5)
plots.station_map(ax, places)
alt = "Stations by longitude and latitude, sized by trips and marked as kept, new or gone."
page.figure(figure, "11_station_map", "Stations, with areas in proportion to their trips", alt)
say(f"{shift.overlap_note(places)} In the backtest: {task.position_note}")

# %% [markdown]
# Only stations with a position are drawn. Many "new" ones lying on top of "gone" ones mean that the
# ids changed.
#
# ## Should last year's rows be moved?
#
# [Notebook 06](06_multi_year.ipynb) gives a rule: move them only if the features changed and the labels
# did not follow. Here both come from the same counts, so expect "leave them". It can say "move" when
# the features have a source of their own, such as a counter; then call `shift_of` on that task.

# %%
change = shift_of(task)
advice = (
    "move them, with Gen-ROTDA" if change.calls_for_moving else "leave them, as Fine-tuning does"
)
say(f"""The mean of `lag_1` changed by {change.features:+z.2f} standard deviations, and the mean label by
{change.labels:+z.2f}. The rule says: **{advice}**.""")

# %% [markdown]
# ## Backtest
#
# Everything is scored one hour ahead, from day `test_from` of the later period on, at the stations
# with at least `min_trips` trips before then. The paper's nine methods get samples, as in [notebook
# 05](05_main_results.ipynb), and so does our `CountTransfer` of [notebook 12](12_a_better_method.ipynb).
# The forecaster and the baselines get every earlier count, as in
# [notebook 10](10_beyond_the_paper.ipynb).

# %%
old, new = (
    active(demand, settings.min_trips, settings.test_from - 1) for demand in (past, current)
)
predicted = DemandForecaster().fit(old, new[new.day < settings.test_from]).predict(new)
naive = ["Always zero", "Same hour last week", "Profile mean"]
rivals = naive_forecasts(old, new)[naive]
rivals[["mean", "median"]] = predicted[["mean", "median"]]
rivals.index = pd.MultiIndex.from_frame(new[["station_id", "hour"]])
tested = rivals.index.isin(pd.MultiIndex.from_frame(task.test[["station_id", "hour"]]))

# %% [markdown]
# `compare` takes any object with `fit` and `predict`. So a small class lets it score these ready
# forecasts exactly as it scores the nine methods.


# %%
class Ready:
    """Looks up forecasts that were made beforehand, and ignores the sample."""

    def __init__(self, fractions: pd.Series, whole: pd.Series) -> None:
        self.fractions = fractions
        self.whole = whole

    def fit(self, X: pd.DataFrame, y: np.ndarray, sample_domain: np.ndarray) -> None:
        pass

    def predict(self, X: pd.DataFrame) -> pd.Series:
        return self.fractions.reindex([X.station_id, X.hour])

    def predict_median(self, X: pd.DataFrame) -> pd.Series:
        return self.whole.reindex([X.station_id, X.hour])


methods = settings.applied_to(METHODS) | {"CountTransfer (ours)": CountTransfer()}
methods |= {name: Ready(rivals[name], rivals[name].round()) for name in naive}
methods["Forecaster (ours)"] = Ready(rivals["mean"], rivals["median"])
result = compare({task.name: task}, methods, settings.seeds, **settings.workers)
table = result.summary()
page.table(table, "own_backtest")

# %%
figure, ax = plots.panels(height=4.2)
unit = "MAE of whole numbers, minus Gen-ROTDA's (trips)\n← better | worse →"
plots.dots(ax, result.against("Gen-ROTDA", "mae_whole"), unit)
alt = "Each method's MAE minus that of Gen-ROTDA, as dots with 95% intervals."
page.figure(figure, "11_backtest", "The backtest against Gen-ROTDA, with 95% intervals", alt)

# %%
covered = new.trips.between(predicted.low, predicted.high)[tested].mean()
bias = predicted["mean"][tested].sum() / new.trips[tested].sum() - 1
say(f"""An interval that misses the vertical line is a clear difference. In `mae_whole` and in
the figure, every method gives whole numbers: our two their median, and the others a rounded value.
The other columns score fractions. Where nearly all counts are zero,
"Always zero" is hard to beat on the MAE, and the RMSE says more. The forecaster's 90% interval covered {covered:.1%} of
{tested.sum():,} counts, and its total was off by {bias:+z.1%}.""")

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
whole = table.mae_whole
nine = whole[list(METHODS)]
say(f"""In whole numbers, the lowest MAE of the paper's nine methods is {nine.min():.3f}
({lowest(nine, tolerance(result.fits))}), and Gen-ROTDA has {nine["Gen-ROTDA"]:.3f}. On the same rows, `CountTransfer`
has {whole["CountTransfer (ours)"]:.3f}. With every count, the forecaster has
**{whole["Forecaster (ours)"]:.3f}**. It
expects {ahead.sum():,.0f} trips from {tomorrow.station_id.nunique():,} stations in the next 24 hours;
`figures/forecast/next_24_hours.csv` in the output folder has them by station.""")

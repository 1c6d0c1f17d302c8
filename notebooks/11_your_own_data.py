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
# **What will tomorrow look like on your system, how far can you trust that, and do the paper's
# methods help?**
#
# Set `after` to a file or folder of trips, or of counts per hour. The forecast and its *backtest*, a test
# on past days, need only that, with eight days or more. From a terminal:
#
# ```
# ./run_all.sh --only 11 -p after this-year.csv -p holidays US
# ```
#
# Add an earlier period as `before`, and the second part compares the paper's methods too. Left empty,
# they are the two months of the project's main task.
#
# *Reads* those two, and `weather`. *Writes* the figures `11_*`, the tables `own_*`, and
# `next_24_hours.csv` and `daily_totals.csv` in `figures/forecast/`.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
after: str = ""  # your counts, such as "this-year.csv"
before: str = ""  # an earlier period, if you have one
weather: str = ""  # a file of hourly weather, if you have one
holidays: str = ""  # a country such as "US", a region such as "US-NJ", or dates
backtest_days: int = 14  # on how many past days the forecast is made again and scored
stations: str = ""  # a file of positions, if the counts have none
columns: dict = {}  # your column for each role, such as {"start": "Out", "station_id": "Dock"}
timezone: str = ""  # the city's time zone, for files in UTC

# %%
import numpy as np
import pandas as pd
from matplotlib.dates import DateFormatter

from genrotda import (
    METHODS,
    CountTransfer,
    DemandForecaster,
    backtest,
    compare,
    read_demand,
    show,
    study,
)
from genrotda.data import read_weather, with_same_ids
from genrotda.forecast import FOUR_WEEKS, LAST_WEEK, OURS, daily_forecast, naive_forecasts
from genrotda.show import say

settings = study.read_parameters(globals())

# %% [markdown]
# ## Read
#
# Relative paths start at the project's folder. If a file is ambiguous, the error names the
# parameter that settles it, such as `timezone` for times in UTC. You can add any
# such parameter to the first cell, for example `dayfirst = True` or `after_month = "2025-03"`.


# %%
def read(period: str, month: str) -> pd.DataFrame:
    return read_demand(settings.path(period), month or None, **settings.reading)


# %% tags=["hide-input"]
settings.check_own_data()
if settings.after:
    past = read("before", settings.before_month) if settings.before else None
    current = read("after", settings.after_month)
    if past is not None:
        past, current = with_same_ids(past, current)  # a spreadsheet may have made 7 of 007
    # Without the outer 1%, so that an hour of the next month does not enter the titles.
    ends = [table.hour.quantile([0.01, 0.99]) for table in (past, current) if table is not None]
    spans = [" to ".join(both.dt.strftime("%B %Y").unique()) for both in ends]
    label = f"{settings.name or 'Your data'}, {' → '.join(spans)}"
    page = show.Page(settings.out, label, settings.simulated)
else:
    months = study.Months(settings)
    past, current = months.tables(months.main_name)
    page = show.Page(settings.out, months.label(), months.simulated, months.digits)
digits = page.digits - 1  # decimals that suit the size of the errors
if past is not None and past.hour.max() >= current.hour.min():
    raise ValueError("before must end before after begins; see before_month and after_month.")

# %%
periods = {"after": current} if past is None else {"before": past, "after": current}

# %%
caption = "Rows of the files: read, left out for each reason, and counted."
page.table(show.accounts(periods), "own_account", caption)

# %% [markdown]
# Check this table first. The rows read, minus those dropped for each reason, are the rows counted. If
# any reason has a large number, look at the files.
#
# An hour without a departure is a row with 0 trips, unless it was not observed: the recording failed,
# the file had ended, or the station was not there. Such hours have no row, so no model learns
# from them and none is scored on them.

# %%
caption = "Station-hours that were not observed, by the reason."
page.table(show.unobserved(periods), "own_unobserved", caption)
say(show.gaps_note(periods))

# %% [markdown]
# ## How good is the daily forecast?
#
# A *backtest* makes the forecast again on past days. For each of them, we go back to the midnight
# before it, fit the forecaster of [notebook 10](10_beyond_the_paper.ipynb) on the counts until then,
# and forecast 24 hours. We compare it with two simple baselines: the count of the same hour a week
# before, and the mean of that hour over the last four weeks. The command `genrotda backtest` does
# the same without a notebook.

# %%
demand = pd.concat(periods.values(), ignore_index=True)
demand.attrs = current.attrs  # these hold the time zone
hourly_weather = None
if settings.weather:
    file = settings.path("weather")
    hourly_weather = read_weather(file, current.attrs["timezone"], settings.dayfirst)

forecaster = DemandForecaster(horizon=24, holidays=settings.holidays or None)
rolled = backtest(forecaster, demand, hourly_weather, days=settings.backtest_days, n_jobs=1)

# %%
best = ["mae_whole", "rmse", "bias", "daily_error"]
caption = "The errors of the forecast that is made at midnight, beside two simple baselines."
page.table(rolled.scores, "own_forecast_scores", caption, best=best, digits=digits)

# %% [markdown]
# The first three scores are for single stations and hours. The MAE is the mean absolute error of the
# median, the RMSE is the root mean squared error of the mean, and the bias is the error of the sum of
# all means. The *error of daily totals* is how far the city's total was wrong on an average day: 0.1
# is 10%. The two shares count the station-hours, and the daily totals, that fell inside the 90%
# interval.

# %%
# When the clocks go forward, 24 hours reach one hour into the next day. We leave that hour out.
days = rolled.days[rolled.days.hours > 1].drop(columns="counts_end").set_index("day")

# %%
caption = "Each day's total trips: the forecast with its 90% interval, and what was observed."
whole_trips = days.rename(index=pd.Timestamp.date).round()
page.table(whole_trips, "own_forecast_days", caption, digits=0, show=False)
figure, ax = show.panels(height=3.6)
place = np.arange(len(days))
colour = show.style(OURS)["color"]
ax.vlines(place, days.low, days.high, colour, lw=9, alpha=0.25, label="90% interval")
ax.plot(place, days["mean"], ls="", markersize=11, label="forecast mean", **show.style(OURS))
ax.plot(place, days.last_week, "X", color=show.GREY, label="a week before")
ax.plot(place, days.trips, "o", color="black", label="observed")
labelled = slice(None, None, 1 + len(days) // 6)
ax.set_xticks(place[labelled], days.index[labelled].strftime("%a %d\n%b %Y"))
ax.set(ylabel="trips per day, all stations", ylim=0)
show.legend_below(figure, ax)
alt = "For each day of the backtest: the forecast total with its interval, and the observed total."
page.figure(figure, "11_daily_totals", "Each day's total, forecast at the midnight before", alt)

# %% [markdown]
# About one black dot in ten should lie outside its bar. A dot far below is usually rain or a holiday,
# which `weather` and `holidays` can foresee. A day that was not observed in full has no dot.
#
# The bars are wide because all stations rise and fall together. So the interval of a total cannot
# be made from the stations' intervals. The forecaster takes it from the errors of earlier totals.
#
# ## The next 24 hours
#
# This is the same forecast, from the end of your counts. `genrotda forecast` writes it every morning;
# [Forecasting](../docs/forecast-tomorrow.md) shows how, and how to reach 48 hours.

# %%
forecaster.fit(demand, weather=hourly_weather)
tomorrow, tomorrows_totals = daily_forecast(forecaster, demand, hourly_weather)
page.csv(tomorrow, "forecast/next_24_hours.csv")
page.csv(tomorrows_totals.assign(day=tomorrows_totals.day.dt.date), "forecast/daily_totals.csv")

# %%
# The same forecast again, now added up by the hour, because a total has its own interval.
ahead = forecaster.totals(demand, hourly_weather, by="hour")
last_days = current[current.hour > current.hour.max() - pd.Timedelta(days=3)]
recent = last_days.resample("h", on="hour").trips.sum(min_count=1)
figure, ax = show.panels(height=3.4)
ax.plot(recent, color="black", label="observed")
ax.plot(ahead.hour, ahead["mean"], color=colour, label="forecast mean")
ax.fill_between(ahead.hour, ahead.low, ahead.high, color=colour, alpha=0.25, label="90% interval")
ax.set_xticks(pd.date_range(recent.index[0].ceil("D"), ahead.hour.max().ceil("D"), freq="D"))
ax.xaxis.set_major_formatter(DateFormatter("%H:%M\n%a %d\n%b %Y"))
ax.set(ylabel="trips per hour", ylim=0)
show.legend_below(figure, ax)
alt = "Trips per hour at all stations over the last three days, then the forecast and its interval."
page.figure(figure, "11_next_24_hours", "The next 24 hours, summed over all stations", alt)

say(f"""Use `median` as the best guess for one station and hour, and `low` to `high` to plan for the range.
For a sum, use `mean`. **Medians do not add up:** here the means sum to {ahead["mean"].sum():,.0f} trips, and the
medians to {tomorrow["median"].sum():,}. A quiet hour's median is 0, although trips do happen in such hours.""")

# %% [markdown]
# ## With two periods: the shift between them
#
# The rest is the paper's question, so it needs `before` too. The later period needs some days past
# `test_from`.

# %%
caption = "The demand table of each period."
page.table(show.describe(periods), "own_periods", caption, digits=2)
if past is None:
    say("**There is no earlier period,** so the cells from here to *The answer* do nothing.")

# %%
if past is not None:
    figure, (by_day, by_hour) = show.panels(2)
    for (name, period), colour in zip(periods.items(), [show.SOURCE, show.TARGET], strict=True):
        per_day = period.resample("D", on="hour").trips.sum(min_count=1)
        by_day.plot(range(1, len(per_day) + 1), per_day, color=colour, label=name)
        by_hour.plot(
            period.groupby("hour").trips.sum().groupby(lambda at: at.hour).mean(), color=colour
        )
    by_day.set(xlabel="day of the period", ylabel="trips per day", ylim=0)
    by_hour.set(xlabel="hour of the day", ylabel="trips per hour", ylim=0)
    show.legend_below(figure, by_day)
    alt = "Trips per day, and mean trips by hour of the day, in both periods."
    page.figure(figure, "11_shift", "Demand in both periods", alt)

# %% [markdown]
# A break in a line is a day that was not observed. A day that was observed in part shows only the
# trips of that part; the list of gaps above names both.

# %%
if past is not None:
    mapped = show.compare_stations(past, current)
    task = study.make_task(page.label, past, current, settings)
    figure, ax = show.panels(height=5)
    show.station_map(ax, mapped)
    alt = "Stations by longitude and latitude, sized by trips and marked as kept, new or gone."
    page.figure(figure, "11_station_map", "Stations, with areas in proportion to their trips", alt)
    say(f"{show.overlap_note(mapped)} In the comparison: {task.position_note}")

# %% [markdown]
# Only stations with a position are drawn. Many "new" ones lying on top of "gone" ones mean that the
# ids changed.
#
# ## All methods, one hour ahead
#
# The paper's task is the next hour, so these errors are lower than a day ahead. Everything is scored
# from day `test_from` of the later period on, at the stations with at least `min_trips` trips before
# then. The paper's nine methods get samples, as in [notebook 05](05_main_results.ipynb), and so does
# our `CountTransfer` of [notebook 12](12_a_better_method.ipynb). The forecaster and the baselines get
# every earlier count, as in [notebook 10](10_beyond_the_paper.ipynb).

# %%
if past is not None:
    old = study.active(past, settings.min_trips, until_day=None)
    new = study.active(current, settings.min_trips, until_day=settings.test_from - 1)
    predicted = DemandForecaster().fit(old, new[new.day < settings.test_from]).predict(new)
    naive = ["Always zero", "Same hour last week", "Profile mean"]
    rivals = naive_forecasts(old, new)[naive]
    rivals[["mean", "median"]] = predicted[["mean", "median"]]
    rivals.index = pd.MultiIndex.from_frame(new[["station_id", "hour"]])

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


# %%
if past is not None:
    methods = settings.applied_to(METHODS) | {"CountTransfer (ours)": CountTransfer()}
    methods |= {name: Ready(rivals[name], rivals[name].round()) for name in naive}
    methods[OURS] = Ready(rivals["mean"], rivals["median"])
    result = compare({task.name: task}, methods, settings.seeds, **settings.workers)
    table = result.summary()

# %%
if past is not None:
    caption = "The errors one hour ahead. MAE and RMSE are in trips."
    page.table(table, "own_backtest", caption, best=study.SCORES)

# %%
if past is not None:
    figure, ax = show.panels(height=4.8)
    unit = "MAE of whole numbers,\nminus Gen-ROTDA's (trips)\nbelow 0 is better"
    show.dots(ax, result.against("Gen-ROTDA", "mae_whole"), unit)
    alt = "Each method's MAE minus that of Gen-ROTDA, as dots with 95% intervals."
    page.figure(figure, "11_backtest", "One hour ahead, against Gen-ROTDA, with 95% intervals", alt)

# %% [markdown]
# A difference is clear if its interval does not cross the vertical line. In *MAE, whole numbers* and
# in the figure, every method gives whole numbers: our two give their median, and the others a rounded
# value. The other columns score fractions. Where nearly all counts are zero, "Always zero" is hard to
# beat on the MAE, and the RMSE says more.
#
# ## The answer

# %%
ours, last_week, four_weeks = (rolled.scores.loc[name] for name in (OURS, LAST_WEEK, FOUR_WEEKS))
say(f"""The forecaster expects **{ahead["mean"].sum():,.0f} trips** from {tomorrow.station_id.nunique():,} stations in the next
24 hours; `figures/forecast/next_24_hours.csv` in the output folder has them by station. On
{rolled.days.counts_end.nunique()} past days, the same forecast had an MAE of **{ours.mae_whole:.{digits}f}** trips, against
{last_week.mae_whole:.{digits}f} for last week's count and {four_weeks.mae_whole:.{digits}f} for the mean of four weeks. Its daily
totals were off by {ours.daily_error:.0%} on average, against {last_week.daily_error:.0%} and {four_weeks.daily_error:.0%}.""")

# %%
if past is not None:
    whole = table.mae_whole
    nine = whole[list(METHODS)]
    say(f"""One hour ahead, the lowest MAE of the paper's nine methods is {nine.min():.{digits}f}
({nine.idxmin()}), and Gen-ROTDA has {nine["Gen-ROTDA"]:.{digits}f}. On the same rows, `CountTransfer`
has {whole["CountTransfer (ours)"]:.{digits}f}. With every count, the forecaster has {whole[OURS]:.{digits}f}.""")

# %% [markdown]
# **Next:** [12 A better method](12_a_better_method.ipynb)

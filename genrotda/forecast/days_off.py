"""Weekends and holidays, from a country's calendar or from a list of dates."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import date
from functools import cache
from statistics import mode

import holidays as calendars
import numpy as np
import pandas as pd

Holidays = str | Collection[str | date] | None
_ONE_DAY = pd.Timedelta(days=1)


def calendar(holidays: Holidays, years: range) -> pd.DataFrame:
    """For each day: its holiday's `name`, which is the same in every year, and `weekend`."""
    if isinstance(holidays, str) and holidays.strip()[:1].isdigit():
        holidays = holidays.replace(",", " ").split()
    if isinstance(holidays, str):
        return pd.concat(_of_place(holidays.strip(), year) for year in years)
    if isinstance(holidays, calendars.HolidayBase):
        return pd.concat(_of_year(holidays, year) for year in years)
    days = pd.date_range(date(years[0], 1, 1), date(years[-1], 12, 31))
    names = pd.Series(_named_by_anniversary([] if holidays is None else holidays), dtype=str)
    return pd.DataFrame({"name": names.reindex(days), "weekend": days.day_of_week >= 5})


def check_holidays(holidays: Holidays) -> None:
    """Raise now what a fit would raise later. Any year shows it."""
    calendar(holidays, range(2025, 2026))


def special_days(
    holidays: Holidays, days: pd.DatetimeIndex, weekend: Collection[int] | None = None
) -> pd.DataFrame:
    """For each of `days`: `weekend`, and a `kind` and `name`, which are "" on an ordinary day.

    `weekend` takes the place of the calendar's days of the week; Monday is 0.
    """
    first, last = days.min() - 3 * _ONE_DAY, days.max() + _ONE_DAY
    known = calendar(holidays, range(first.year, last.year + 1))
    if weekend is not None:
        known["weekend"] = known.index.day_of_week.isin(weekend)

    name, is_weekend = known.name.to_numpy(object, na_value=""), known.weekend.to_numpy()
    today = known.index.get_indexer(days)
    # Each kind with the day of its holiday; where two meet, the first counts.
    # A bridge is the one working day between a holiday and the weekend.
    cases = [
        ("holiday", today, True),
        ("bridge", today - 1, is_weekend[today + 1] & ~is_weekend[today]),
        ("bridge", today + 1, is_weekend[today - 1] & ~is_weekend[today]),
        *(("after", today - days_ago, True) for days_ago in (1, 2, 3)),
        ("eve", today + 1, True),
    ]
    applies = [(name[day] != "") & condition for _, day, condition in cases]
    kinds = np.select(applies, [kind for kind, _, _ in cases], "")
    names = np.select(applies, [f"{kind}: " + name[day] for kind, day, _ in cases], "")
    return pd.DataFrame({"kind": kinds, "name": names, "weekend": is_weekend[today]}, days)


@cache
def _of_place(code: str, year: int) -> pd.DataFrame:
    country, _, region = code.upper().partition("-")

    def of(region: str | None) -> calendars.HolidayBase:
        # Names would otherwise follow the language of the computer.
        return calendars.country_holidays(country, region, years=year, language="en_US")

    try:
        regions = of(None).subdivisions
        own = of({name.upper(): name for name in regions}.get(region, region or None))
    except (NotImplementedError, TypeError):
        raise ValueError(
            f"Unknown holidays {code!r}. Give a country's code, such as 'US', a region's, "
            "such as 'US-NJ', or a list of dates."
        ) from None
    if not region:
        # The package gives a country only its national days. We add those of most regions.
        regional = [of(name) for name in regions]
        for day in set().union(*regional).difference(own):
            names = [days[day] for days in regional if day in days]
            if len(names) > len(regions) / 2:
                own[day] = mode(names)
    return _of_year(own, year)


def _of_year(holidays: calendars.HolidayBase, year: int) -> pd.DataFrame:
    days = pd.date_range(date(year, 1, 1), date(year, 12, 31))
    # "Independence Day (observed)" is Independence Day. What comes every week is no holiday.
    lists = [
        [re.sub(r" \(.*\)$", "", name) for name in holidays.get_list(day)] for day in days.date
    ]
    counts = Counter(name for names in lists for name in names)
    name = [next((name for name in names if counts[name] < 40), None) for names in lists]
    is_off = ~np.array([holidays.is_working_day(day) for day in days.date])
    weekend = is_off & (pd.isna(name) | days.day_of_week.isin(holidays.weekend))
    return pd.DataFrame({"name": pd.array(name, "str"), "weekend": weekend}, days)


def _named_by_anniversary(dates: Collection[str | date]) -> dict[date, str]:
    """A date is taken for the holiday that was nearest to it, within 6 days, in an earlier year."""
    message = f"holidays must be a country's code, or dates such as 2025-11-27, not {dates!r}."
    if not isinstance(dates, Collection):
        raise ValueError(message)
    try:
        days = pd.to_datetime([str(day)[:10] for day in dates], format="%Y-%m-%d")
    except ValueError:
        raise ValueError(message) from None
    days = days.dropna().unique().sort_values()
    names: dict[date, str] = {}
    for day in days:
        earlier = days[days < day - 300 * _ONE_DAY][::-1]
        years_ago = (day - earlier).days / 365.25
        days_apart = 365.25 * abs(years_ago - years_ago.round())
        if (days_apart < 6.9).any():
            names[day] = names[earlier[days_apart.round().argmin()]]
        else:
            names[day] = f"{day:%Y-%m-%d}"
    return names

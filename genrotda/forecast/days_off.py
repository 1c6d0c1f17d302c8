"""Holidays, from a country's calendar or from a list of dates."""

from collections.abc import Collection
from datetime import date

import holidays as calendars
import pandas as pd

Holidays = str | Collection[str | date] | None
_ONE_DAY = pd.Timedelta(days=1)


def holiday_names(holidays: Holidays, years: range) -> pd.Series:
    """The name of each holiday, by date. A name is the same in every year."""
    if isinstance(holidays, str):
        holidays = _of_country(holidays)
    if isinstance(holidays, calendars.HolidayBase):  # it fills itself only when it is asked
        days = pd.date_range(date(years.start, 1, 1), date(years.stop, 1, 1)).date
        names = {day: holidays[day] for day in days if day in holidays}
    else:
        names = _named_by_anniversary(_as_dates([] if holidays is None else holidays))
    return pd.Series(list(names.values()), pd.to_datetime(list(names)), dtype=str)


def special_days(holidays: Holidays, days: pd.DatetimeIndex) -> pd.DataFrame:
    """For each of `days`, its `kind` and `name`; both are "" on an ordinary day."""
    names = holiday_names(holidays, range(days.year.min() - 1, days.year.max() + 2))

    def holiday_on(shift: int) -> pd.Series:
        return names.reindex(days + shift * _ONE_DAY).set_axis(days)

    # A bridge is the one working day between a holiday and the weekend.
    friday_after = holiday_on(-1).where(days.day_of_week == 4)
    monday_before = holiday_on(+1).where(days.day_of_week == 0)
    kinds = {
        "eve": holiday_on(+1),
        "after": holiday_on(-1).fillna(holiday_on(-2)).fillna(holiday_on(-3)),
        "bridge": friday_after.fillna(monday_before),
        "holiday": holiday_on(0),
    }
    table = pd.DataFrame({"kind": "", "name": ""}, days)
    for kind, holiday in kinds.items():  # the later kinds come first where two meet
        found = holiday.notna()
        table.loc[found, "kind"] = kind
        table.loc[found, "name"] = f"{kind}: " + holiday[found]
    return table


def _of_country(code: str) -> calendars.HolidayBase:
    country, _, region = code.strip().upper().partition("-")
    try:
        # Names would otherwise follow the language of the computer.
        return calendars.country_holidays(country, region or None, language="en_US")
    except (NotImplementedError, TypeError):
        raise ValueError(
            f"Unknown holidays {code!r}. Give a country's code, such as 'US', a region's, "
            "such as 'US-NJ', or a list of dates."
        ) from None


def _as_dates(dates: Collection[str | date]) -> pd.DatetimeIndex:
    message = f"holidays must be a country's code, or a list such as ['2025-11-27'], not {dates!r}."
    if not isinstance(dates, Collection):
        raise ValueError(message)
    try:
        days = pd.to_datetime([str(day)[:10] for day in dates], format="%Y-%m-%d")
    except ValueError:
        raise ValueError(message) from None
    return days.dropna().unique().sort_values()


def _named_by_anniversary(days: pd.DatetimeIndex) -> dict[date, str]:
    """A date is taken for the holiday that was nearest to it, within 6 days, in an earlier year."""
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

"""The features that are made from an hourly weather table, and the hours that it must cover."""

import warnings

import numpy as np
import pandas as pd

RAIN = ["rain", "wet_streets", "rain_chance", "any_rain_chance", "rain_chance_lately"]
SNOW = ["snow", "lying_snow"]
FEWEST_PAST_HOURS, FEW_PAST_HOURS = 3 * 24, 14 * 24


def weather_features(weather: pd.DataFrame, times: pd.DatetimeIndex) -> pd.DataFrame:
    """A row for each of `times`, NaN where unknown. A step of 1 is a large change in each."""
    weather = weather.set_index("hour").reindex(times)
    features = pd.DataFrame(index=times)

    def lately(values: pd.Series, half_life: float) -> pd.Series:
        return values.ewm(halflife=half_life).mean().where(values.notna())

    if "temperature_c" in weather:
        # In a gap, the days around it are a far better guess than the mean of the year.
        daily = weather.temperature_c.rolling(24, min_periods=1).mean()
        degrees = weather.temperature_c.fillna(daily.interpolate(limit_direction="both"))
        features["warmth"] = degrees / 10
        features["above_10_degrees"] = (degrees - 10).clip(lower=0) / 10
        features["above_22_degrees"] = (degrees - 22).clip(lower=0) / 10
    if "rain_mm" in weather:
        features["rain"] = np.log1p(weather.rain_mm)
        features["wet_streets"] = lately(features.rain, half_life=2)
    if "rain_chance" in weather:
        features["rain_chance"] = weather.rain_chance
        features["any_rain_chance"] = lately(np.sqrt(weather.rain_chance), half_life=1)
        features["rain_chance_lately"] = lately(weather.rain_chance, half_life=3)
    if "snow_cm" in weather:
        features["snow"] = np.log1p(5 * weather.snow_cm)
        features["lying_snow"] = np.log1p(35 * lately(weather.snow_cm, half_life=24))
    if "wind_kmh" in weather:
        features["wind"] = weather.wind_kmh / 60
    return features


def check_teaches(weather: pd.DataFrame, counted_hours: pd.Series) -> None:
    """The forecaster can only learn what weather does from hours that have counts too."""
    covered = weather[weather.hour.isin(counted_hours.unique())].drop(columns="hour").count()
    problem = f"The weather's {covered.idxmin()} covers {covered.min()} hours of the counts"
    advice = "Give the weather of past days too: if you can, of a year."
    if covered.min() < FEWEST_PAST_HOURS:
        raise ValueError(f"{problem}, and needs {FEWEST_PAST_HOURS}. {advice}")
    if covered.min() < FEW_PAST_HOURS:
        warnings.warn(f"{problem}, which teach little. {advice}", stacklevel=3)


def check_covers(weather: pd.DataFrame, hours: pd.Series) -> None:
    missing = pd.DatetimeIndex(hours.unique()).difference(weather.dropna().hour).sort_values()
    if len(missing):
        raise ValueError(
            f"The weather lacks {len(missing):,} of the hours asked for, from "
            f"{missing[0]:%Y-%m-%d %H:%M} to {missing[-1]:%Y-%m-%d %H:%M}. "
            "Each of them needs a row, with a value in every column."
        )

"""The features that are made from an hourly weather table."""

import numpy as np
import pandas as pd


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


def check_covers(weather: pd.DataFrame, hours: pd.Series) -> None:
    missing = pd.DatetimeIndex(hours.unique()).difference(weather.hour).sort_values()
    if len(missing):
        raise ValueError(
            f"The weather lacks {len(missing):,} of the hours asked for, from "
            f"{missing[0]:%Y-%m-%d %H:%M} to {missing[-1]:%Y-%m-%d %H:%M}. "
            "Each of them needs a row, with a value in every column."
        )

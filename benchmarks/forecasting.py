"""Fit and predict with DemandForecaster, beside one plain boosting fit on the paper's features.

    python benchmarks/forecasting.py PATH

PATH holds trips or counts. Their last 10 days are left out of the fit, and scored.
"""

import sys

import pandas as pd
from measure import measure
from sklearn.ensemble import HistGradientBoostingRegressor

from genrotda import DemandForecaster, read_demand
from genrotda.study.features import CALENDAR, TRANSFER, add_features


def forecaster(demand: pd.DataFrame, start: pd.Timestamp) -> float:
    predicted = DemandForecaster().fit(demand[demand.hour < start]).predict(demand)
    return (predicted["mean"] - demand.trips)[demand.hour >= start].pow(2).mean() ** 0.5


def boosting(demand: pd.DataFrame, start: pd.Timestamp) -> float:
    rows = add_features(demand)
    features, test = rows[["lat", "lng", *CALENDAR, *TRANSFER]], rows.hour >= start
    model = HistGradientBoostingRegressor(loss="poisson", random_state=0)
    predicted = model.fit(features[~test], rows.trips[~test]).predict(features)
    return (predicted - rows.trips)[test].pow(2).mean() ** 0.5


if __name__ == "__main__":
    table = read_demand(sys.argv[1])
    first = table.hour.max() - pd.Timedelta(days=10)
    runs = {model.__name__: measure(model, table, first) for model in (forecaster, boosting)}
    for name, (seconds, megabytes, rmse) in runs.items():
        print(f"{name}, {len(table):,} rows: {seconds:.1f} s, {megabytes:,.0f} MB, RMSE {rmse:.3f}")
    print(f"The forecaster takes {runs['forecaster'][0] / runs['boosting'][0]:.1f} times as long")

"""Beyond the paper: a count forecaster for operators, and its daily job.

forecaster.py   `DemandForecaster`, the way in. inputs.py prepares its tables
model.py        a station's trips are the city's (city.py) times its share of them (learner.py)
conditions.py   what weather and holidays do to the city's trips
matrix.py       the counts as hours by stations, with faulty ones kept out
daily.py        the daily job, its backtest and its simple rivals. command.py runs them
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "daily": [
            "FOUR_WEEKS",
            "LAST_WEEK",
            "OURS",
            "backtest",
            "counting_noise",
            "daily_forecast",
            "naive_forecasts",
        ],
        "conditions": ["check_holidays"],
        "forecaster": ["MAX_HORIZON", "DemandForecaster"],
        "inputs": ["left_out"],
        "learner": ["CONTEXT", "ResidualLearner"],
    },
)

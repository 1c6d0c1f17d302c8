"""Beyond the paper: a count forecaster for operators.

A station's trips in an hour are the city's trips (`city.py`) times its share of them (`shares.py`).
Weather and holidays act through `conditions.py`, and `bounds.py` keeps faulty counts out.
`model.py` joins the parts, and `forecaster.py` is the way in.
"""

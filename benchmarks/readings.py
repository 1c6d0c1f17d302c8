"""Search for a reading under which the whole paper comes true.

    python benchmarks/readings.py TRIPS docs/tables

Notebook 09 changes one choice at a time. This changes all of them together, at random, and judges
on the test days on purpose: it is a search in the paper's favour. Notebook 09 runs the best one on
more pairs, since the best of many is partly lucky.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from genrotda import compare
from genrotda.method import OT_METHODS
from genrotda.study.months import Pairs
from genrotda.study.readings import CHOICES, Reading, mixture
from genrotda.study.settings import Settings

DRAWS = 120


def random_readings() -> dict[str, Reading]:
    """Each question gets our answer or another one, all with the same chance."""
    rng = np.random.default_rng(0)
    found: dict[str, Reading] = {}
    while len(found) < DRAWS:
        answers = [str(rng.choice(["", *others])) for others in CHOICES.values()]
        names = [name for name in answers if name]
        found["; ".join(names)] = mixture(names)
    return found


def screen(reading: Reading, pairs: Pairs) -> pd.Series:
    """By how many trips each finding holds, on the main task and the paper's years."""
    names = list(dict.fromkeys([pairs.main_name, *pairs.papers_years]))
    tasks = {name: reading.task(pairs.task(name)) for name in names}
    result = compare(tasks, reading.methods(), seeds=1)
    mae, rmse = result.by_task("mae"), result.by_task("rmse")
    baselines = mae[["Fine-tuning", "MMD adaptation"]].max(axis=1)
    generator = (mae["Sinkhorn OTDA"] - mae["Gen-OTDA"] + mae["ROTDA"] - mae["Gen-ROTDA"]) / 2
    leads = {
        "Gen-ROTDA has the lowest MAE": lead(mae, "Gen-ROTDA"),
        "Gen-OTDA has the lowest RMSE": lead(rmse, "Gen-OTDA"),
        "Gen-ROTDA is the best OT method": lead(mae[OT_METHODS], "Gen-ROTDA"),
        "It does not beat the two baselines": mae["Gen-ROTDA"] - baselines + pairs.settings.margin,
        "The generator helps, but trimming more": generator.clip(
            upper=mae["Gen-OTDA"] - mae["ROTDA"]
        ),
    }
    return pd.DataFrame(leads).mean()


def lead(scores: pd.DataFrame, method: str) -> pd.Series:
    """How far the method is ahead of the best other one, on each task."""
    return scores.drop(columns=method).min(axis=1) - scores[method]


def main(data: str, out: Path) -> None:
    pairs = Pairs(Settings(data=str(Path(data).resolve())))
    readings = random_readings()
    rooms = pd.DataFrame({name: screen(readings[name], pairs) for name in tqdm(readings)}).T
    out.mkdir(parents=True, exist_ok=True)
    rooms.rename_axis("reading").round(4).to_csv(out / "search.csv")
    print(f"The best for the lowest MAE: {rooms.iloc[:, 0].idxmax()}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

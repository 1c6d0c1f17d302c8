"""Search for a reading under which the whole paper comes true.

    python benchmarks/readings.py TRIPS docs/tables

Notebook 09 changes one choice at a time. This changes all of them together, at random, and judges
on the test days on purpose: it is a search in the paper's favour. The best readings are then run
again on all pairs with new seeds, since the best of many is partly lucky.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from genrotda import compare
from genrotda.study import claims
from genrotda.study.months import Pairs
from genrotda.study.readings import CHOICES, Reading, mixture
from genrotda.study.settings import Settings
from genrotda.study.tasks import ABNORMAL_KINDS

DRAWS = 120
NEW_SEEDS = 500
AT_RISK = ["Sinkhorn OTDA", "Gen-OTDA", "Gen-ROTDA"]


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
    """Each claim's mean room on the main task and the paper's years, with clean rows."""
    names = list(dict.fromkeys([pairs.main_name, *pairs.papers_years]))
    tasks = {name: reading.task(pairs.task(name)) for name in names}
    result = compare(tasks, reading.methods(), seeds=1)
    tests = claims.all_tests(result, {}, pairs.settings.margin)
    return claims.pair_by_pair(tests).room.groupby("claim").mean()


def confirm(reading: Reading, pairs: Pairs) -> pd.DataFrame:
    """The seven verdicts, by the rules of notebook 09."""
    margin, methods = pairs.settings.margin, reading.methods()
    tasks = {
        name: reading.task(replace(task, first_seed=task.first_seed + NEW_SEEDS))
        for name, task in pairs.tasks.items()
    }
    clean = compare(tasks, methods, seeds=2)
    tests = [*claims.over_transfers(clean, margin), *claims.parts_of_the_gain(clean)]
    for kind in ABNORMAL_KINDS:
        spoiled = {name: task.spoiled(kind) for name, task in tasks.items()}
        result = compare(spoiled, {name: methods[name] for name in AT_RISK}, seeds=1)
        tests += claims.under_abnormal_rows(clean, result, kind, margin)
    evidence = [claims.weigh(tests, clean, margin)]

    for name in dict.fromkeys([pairs.main_name, *pairs.papers_years]):
        alone = compare({name: tasks[name]}, methods, seeds=5)
        evidence.append(claims.weigh(claims.best_method(alone), alone, margin).assign(case=name))
    table = claims.verdicts(pd.concat(evidence, ignore_index=True))
    return table.drop(columns="paper_says").sort_values("claim", kind="stable")


def main(data: str, out: Path) -> None:
    pairs = Pairs(Settings(data=str(Path(data).resolve())))
    readings = random_readings()
    rooms = pd.DataFrame({name: screen(readings[name], pairs) for name in tqdm(readings)}).T
    out.mkdir(parents=True, exist_ok=True)
    rooms.add_prefix("claim ").rename_axis("reading").round(4).to_csv(out / "search.csv")

    # The best for the paper's central claim, and the one that falls least short over all claims.
    shortfall = rooms.clip(upper=0).sum(axis=1)
    finalists = [*rooms[1].nlargest(2).index, shortfall.idxmax()]
    tables = {name: confirm(readings[name], pairs) for name in dict.fromkeys(finalists)}
    table = pd.concat(tables, names=["reading"]).droplevel(1).round(4)
    table.to_csv(out / "search_finalists.csv")
    print(table.to_string())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

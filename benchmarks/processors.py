"""How far did the gaps between methods move, from one run's tables to another's?

python benchmarks/processors.py figures/tables runs/check/figures/tables docs/tables/processors.csv
"""

import sys

import pandas as pd

from genrotda.study.tolerance import tolerance

# The score, what it is a mean over, its table, the columns that tell cases apart, and the fits.
MEANS = [
    ("mae", "one fit", "robustness", ["kind", "share"], 1),
    ("mae", "one pair", "multi_year_scores", ["task"], 3),
    ("mae", "the main task", "main_results", [], 10),
    ("mae", "all pairs", "all_pairs", [], 57),
    ("rmse", "one pair", "multi_year_scores", ["task"], 3),
    ("rmse", "the main task", "main_results", [], 10),
    ("rmse", "all pairs", "all_pairs", [], 57),
]


def gaps(folder: str, table: str, cases: list[str], score: str) -> pd.DataFrame:
    """Each other method's score minus Gen-ROTDA's."""
    rows = pd.read_csv(f"{folder}/{table}.csv").assign(everything=0)
    scores = rows.pivot(index=["everything", *cases], columns="method", values=score)
    return scores.drop(columns="Gen-ROTDA").sub(scores["Gen-ROTDA"], axis=0)


if __name__ == "__main__":
    one, other, out = sys.argv[1:]
    measured = []
    for score, name, table, cases, fits in MEANS:
        change = (gaps(one, table, cases, score) - gaps(other, table, cases, score)).stack().abs()
        measured.append(
            {
                "A gap between two methods": f"{score.upper()}, over {name}",
                "Fits": fits,
                "Gaps measured": len(change),
                "Median change": change.median(),
                "Largest change": change.max(),
                "A tie is under": tolerance(fits, score),
            }
        )
    result = pd.DataFrame(measured).round(5)
    result.to_csv(out, index=False)
    print(result.to_string(index=False))

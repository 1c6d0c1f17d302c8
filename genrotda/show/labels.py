"""Words that say which data a result is for."""

import calendar

from genrotda.study.comparison import Comparison
from genrotda.study.months import Months
from genrotda.study.pairs import Pairs


def city(months: Months) -> str:
    return months.origin.city(months.settings.system)


def place(months: Months) -> str:
    """Such as "Jersey City, March"."""
    return f"{city(months)}, {calendar.month_name[months.settings.month]}"


def all_pairs(pairs: Pairs) -> str:
    """Such as "Jersey City, 19 pairs of months"."""
    count = len(pairs.same_month)
    return f"{city(pairs)}, {count} pair{'s' * (count > 1)} of months"


def panel(pairs: Pairs) -> str:
    """Such as "Jersey City, a panel of 6 pairs"."""
    return f"{city(pairs)}, a panel of {len(pairs.panel)} pairs"


def label(months: Months, task_name: str = "") -> str:
    """Such as "Jersey City, March 2024 → 2025". Without a name, the main task."""
    source, target = months.pairs[task_name or months.main_name]
    return f"{place(months)} {source[:4]} → {target[:4]}"


def evidence(result: Comparison) -> str:
    """What an interval over these tasks rests on, and so what it speaks of."""
    pairs, groups = len(result.groups), result.groups.nunique()
    if groups > 1:
        return f"The intervals rest on {pairs} pairs, in {groups} groups that share no month."
    if result.sums.seed.nunique() == 1:
        return "With one seed and no independent pairs, there are no intervals."
    return "No two pairs here are independent, so the intervals speak of these months alone."


def beside_the_paper(months: Months) -> str:
    """What to tell a reader wherever the paper's figures stand beside ours."""
    if label(months) in ("Jersey City, March 2025 → 2026", "New York, March 2025 → 2026"):
        return "Both are for March 2025 → 2026, but the sampling and the models are our own."
    return (
        f"The paper's figures are for Citi Bike, March 2025 → 2026. Ours are for {label(months)}, "
        "a different task, so compare the order of the methods and not the size of the errors."
    )

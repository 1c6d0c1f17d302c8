"""Words that say which data a result is for."""

import calendar

from genrotda.study.months import Months


def place(months: Months) -> str:
    """Such as "Jersey City, March"."""
    city = months.origin.city(months.settings.system)
    return f"{city}, {calendar.month_name[months.settings.month]}"


def label(months: Months, task_name: str = "") -> str:
    """Such as "Jersey City, March 2024 → 2025". Without a name, the main task."""
    return f"{place(months)} {task_name or months.main_name}"


def beside_the_paper(months: Months) -> str:
    """What to tell a reader wherever the paper's figures stand beside ours."""
    if label(months) in ("Jersey City, March 2025 → 2026", "New York, March 2025 → 2026"):
        return "Both are for March 2025 → 2026, but the sampling and the models are our own."
    return (
        f"The paper's figures are for Citi Bike, March 2025 → 2026. Ours are for {label(months)}, "
        "a different task, so compare the order of the methods and not the size of the errors."
    )

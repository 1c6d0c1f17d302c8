"""Every parameter of the notebooks: its type, range, default and meaning.

To add one, add a field here, and use `settings.its_name` in a notebook.
"""

import json
import re
import symtable
from difflib import get_close_matches
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from genrotda.method import parameters
from genrotda.method.parameters import Count, KeepMass, NonNegative, Positive, Reg
from genrotda.project import project_root, tag

Rows = Annotated[int, Field(ge=20)]
Seeds = Annotated[int, Field(ge=1, le=1000)]
Year = Annotated[int, Field(ge=2000, le=2100)]
Share = Annotated[float, Field(ge=0, le=1)]
Month = Annotated[str, Field(pattern=r"^(\d{4}-(0[1-9]|1[0-2]))?$")]
SomeMonth = Annotated[Month, Field(min_length=1)]

MORE_MONTHS = [
    *(f"{year}-{month:02}" for year in (2022, 2024, 2025) for month in (1, 2, 5, 8, 9, 11)),
    *("2025-06", "2025-07", "2026-01", "2026-02"),
]


class Protocol(BaseModel):
    """How two periods are split and sampled. `compare` takes these as keywords."""

    model_config = ConfigDict(frozen=True, strict=True, use_attribute_docstrings=True)

    min_trips: int = Field(default=10, ge=0)
    """The trips that a station needs in the source, or before the target's test days."""
    unlabelled_from: int = Field(default=8, ge=3, le=20)
    """The target's first unlabelled day."""
    test_from: int = Field(default=15, ge=6, le=25)
    """The target's first test day."""
    n_source: Rows = 4000
    """Source rows drawn for each seed."""
    n_labelled: Rows = 500
    """Labelled target rows drawn for each seed."""
    n_unlabelled: Rows = 1000
    """Unlabelled target rows drawn for each seed."""

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build from values or from their command-line text, with errors in plain words."""
        for name in values.keys() - cls.model_fields.keys():
            close = get_close_matches(name, cls.model_fields, 1)
            hint = f"Did you mean {close[0]}?" if close else f"See {', '.join(cls.model_fields)}."
            raise ValueError(f"There is no parameter {name!r}. {hint}")
        try:
            built = cls(**{name: cls._typed(name, value) for name, value in values.items()})
        except ValidationError as error:
            problem = error.errors()[-1]
            name = str(problem["loc"][0])
            raise ValueError(f"{name} cannot be {values[name]!r}: {problem['msg']}.") from None
        if built.unlabelled_from >= built.test_from:
            raise ValueError("unlabelled_from must be an earlier day than test_from.")
        return built

    @classmethod
    def _typed(cls, name: str, value: Any) -> Any:
        """A shell and `papermill -p` both leave `false` and `[2024,2025]` as text."""
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, PurePath):
            return str(value)
        if not isinstance(value, str) or cls.model_fields[name].annotation is str:
            return value
        for read in int, float, json.loads, lambda word: json.loads(word.lower()):
            try:
                return read(value)
            except ValueError:
                continue
        return value


class Settings(Protocol):
    """All that a run depends on."""

    # The data
    name: str = Field(default="", max_length=60, pattern=r"^[^\n]*$")
    """The place, for titles and captions; empty takes it from Citi Bike's file names."""
    data: str = ""
    """A folder of trip files; empty downloads them."""
    simulated: bool = False
    """Run on a simulated city."""
    system: Literal["jc", "nyc"] = "jc"
    """Jersey City and Hoboken (jc) or New York (nyc); also the size of the simulated city."""
    month: int = Field(default=3, ge=1, le=12)
    """The month of the main task. If it is not set and has no pair, that with the most pairs."""
    years: list[Year] = Field(default=[2021, 2022, 2023, 2024, 2025, 2026], min_length=2)
    """The years to look for. If it is not set, another city's files give all their years."""
    more_months: list[SomeMonth] | None = None
    """Further months, for more pairs. By default, Jersey City's 22, or all of another city's."""
    timezone: str = ""
    """The city's time zone, for files in UTC."""
    min_seconds: NonNegative = 60.0
    """Shorter trips are dropped."""
    stations: str = ""
    """A file of station_id, lat and lng, if the trips have no positions."""
    columns: dict[str, str | list[str]] = {}
    """Your column, or list of columns, for each role, if the layout is unknown."""
    dayfirst: bool | None = None
    """Whether 01/02/2025 is in February, if the file leaves it open."""
    encoding: str = ""
    """The encoding of CSV files that are not UTF-8, such as cp1252."""

    # The method
    generator_steps: Count = parameters.GENERATOR_STEPS
    """The number of batches that the generator is trained on."""
    keep_mass: KeepMass = parameters.KEEP_MASS
    """The share of the transport plan's mass that is kept."""
    reg: Reg = parameters.REG
    """How blurred the transport plan is."""
    target_weight: Positive = parameters.TARGET_WEIGHT
    """What a labelled target row counts in step 4, against 1 for a source row."""

    # The experiments
    methods: str = ""
    """A Python file, which is run as code. Its dict METHODS joins the nine in 05 to 08."""
    seeds: Seeds = 10
    """How often the samples are drawn again on the main task."""
    pair_seeds: Seeds = 3
    """Seeds for each pair of months, in notebooks 06, 09, 12 and 13."""
    stress_seeds: Seeds = 2
    """Seeds for abnormal rows and ablations, in notebooks 07 to 09."""
    variant_seeds: Seeds = 1
    """Seeds for the panel of notebooks 09 and 13, the loss terms in 08, and the steps in 12."""
    panel_pairs: Count = 6
    """The most pairs in the panel, on which the larger experiments run."""
    abnormal_shares: list[Share] = Field(default=[0.05, 0.1, 0.15, 0.2], min_length=1)
    """The shares of abnormal rows in notebook 07; 0 and 0.2 always run."""
    margin: Positive = 0.005
    """The smallest difference that matters, in trips. In another city, it follows the errors."""
    quick: bool = False
    """Fewer points on each curve, and fewer variants. --quick also lowers seeds and rows."""

    # Other places, in notebook 14
    places: str = ""
    """A folder with pittsburgh/, and muenster/ and oslo/ if you have them; empty is places/."""
    place_seeds: Seeds = 4
    """Seeds for each place's main task."""

    # Your own data, in notebook 11
    before: str = ""
    """The earlier period: a file or a folder. The forecast does without it."""
    after: str = ""
    """The later period, or the only one: a file or a folder."""
    before_month: Month = ""
    """Take only this month of the earlier period, such as 2025-02."""
    after_month: Month = ""
    """Take only this month of the later period."""
    weather: str = ""
    """A file of hourly weather for the forecast: past days, and the day ahead."""
    holidays: str | list[str] = ""
    """A country such as US, a region such as US-NJ, or a list of dates."""
    backtest_days: Count = 14
    """On how many past days the forecast is made again and scored."""

    # This machine
    out: str = ""
    """The output folder."""
    n_jobs: Literal[-1] | Count = -1
    """Worker processes; -1 is one for each core."""
    scheduler: str = ""
    """A Dask scheduler's address, to fit on a cluster."""

    def path(self, name: str) -> Path | None:
        """The file or folder that this parameter names. A relative one starts at the project."""
        given = getattr(self, name)
        return project_root() / Path(given).expanduser() if given else None

    def check_own_data(self) -> None:
        for name in "before", "weather":
            if getattr(self, name) and not self.after:
                raise ValueError(f"{name} needs after too. Give a single period as after.")

    @property
    def main_months(self) -> list[str]:
        return [f"{year}-{self.month:02}" for year in sorted(set(self.years))]

    @property
    def other_months(self) -> list[str]:
        """`more_months`, or its default. New York has none, as each month is nearly a gigabyte."""
        wanted = self.more_months
        if wanted is None:
            usual = MORE_MONTHS if self.system == "jc" else []
            wanted = [month for month in usual if int(month[:4]) in self.years]
        return sorted(set(wanted) - set(self.main_months))

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords for `read_demand`."""
        options = self.model_dump(include={"min_seconds", "columns", "dayfirst", "encoding"})
        return options | {"timezone": self.timezone or None, "stations": self.path("stations")}

    @property
    def workers(self) -> dict[str, Any]:
        """The keywords that tell `compare` where to fit."""
        return self.model_dump(include={"n_jobs", "scheduler"})

    @property
    def method(self) -> dict[str, Any]:
        """The keywords for `GenROTDA`."""
        return self.model_dump(include={"generator_steps", "keep_mass", "reg", "target_weight"})

    def applied_to(self, methods: dict[str, Any]) -> dict[str, Any]:
        """The methods, with these settings wherever a dict has none of its own."""
        return {
            name: self.method | own if isinstance(own, dict) else own
            for name, own in methods.items()
        }


DEFAULT = Settings()
PATHS = ("data", "out", "before", "after", "stations", "weather", "methods", "places")
# These say where things lie or run, and stay out of the outputs.
LOCAL = {*PATHS, "scheduler", "n_jobs"}
# Only notebook 11 reads these.
OWN_DATA = {"before_month", "after_month", "holidays", "backtest_days"}
# What --quick sets, unless it is given too.
QUICK: dict[str, Any] = {
    "seeds": 2,
    "pair_seeds": 2,
    "place_seeds": 2,
    "more_months": [],
    "panel_pairs": 1,
    "n_source": 600,
    "n_labelled": 300,
    "n_unlabelled": 300,
    "generator_steps": 40,
    "abnormal_shares": [0.2],
    "backtest_days": 3,
    "n_jobs": 1,
}


HEADING = "# Parameters: change them, and then run all cells again."  # of a notebook's first cell


def read_parameters(namespace: dict[str, Any]) -> Settings:
    """What a notebook's first cell sets, and papermill's cell below it. Pass `globals()`.

    We read the text of those two cells, and not the variables. So a deleted line gives the
    default, a misspelled name is an error, and a reader's own variable is never a parameter.
    """
    if "In" in namespace:
        cells = namespace["In"][:-1]  # IPython's list of the cells that ran before this one
    else:  # the notebook's .py runs as a script
        cells = re.split(r"(?m)^# %%.*", Path(namespace["__file__"]).read_text("utf-8"))
    runs = [number for number, cell in enumerate(cells) if HEADING in cell]
    if not runs or cells[runs[-1]].startswith("get_ipython().run_cell_magic"):
        raise ValueError(f"Run the first cell, with no %%magic. It needs the line: {HEADING}")
    first, *later = cells[runs[-1] :]
    injected = later[0] if later and later[0].startswith("# Parameters\n") else ""
    others = {name: value for name, value in namespace.items() if name not in Settings.model_fields}
    settings = Settings.checked(**parameters_in(f"{first}\n{injected}", **others))

    for name, value in settings.model_dump(exclude_defaults=True, exclude=LOCAL).items():
        print(f"This run has {name} = {value!r}")
    # papermill's runs must not overwrite each other, nor a notebook the results of a batch run.
    folder = settings.path("out")
    holds_a_run = folder and (folder / "figures" / "manifest.json").exists()
    if holds_a_run or (not folder and parameters_in(injected)):
        out = str(Path(settings.out, "runs", f"interactive-{tag(settings.model_dump())}"))
        print(f"Its figures and tables go to {out}")
        return settings.model_copy(update={"out": out})
    return settings


def parameters_in(cell: str, /, **namespace: Any) -> dict[str, Any]:
    """Each name that this code assigns to, and its value. A name that starts with _ is skipped."""
    exec(cell, namespace)
    symbols = symtable.symtable(cell, "the parameters", "exec").get_symbols()
    assigned = [symbol.get_name() for symbol in symbols if symbol.is_assigned()]
    return {name: namespace.get(name) for name in assigned if not name.startswith("_")}

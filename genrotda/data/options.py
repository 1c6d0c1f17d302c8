"""The keywords of one call of `read_demand`, checked."""

import codecs
import re
import zoneinfo
from dataclasses import dataclass, field

from genrotda.data.layouts import Columns


@dataclass(frozen=True)
class Options:
    month: str | None = None
    min_seconds: float = 0
    columns: Columns = field(default_factory=dict)
    timezone: str | None = None
    dayfirst: bool | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.month is not None and not re.fullmatch(r"\d{4}-(0?[1-9]|1[0-2])", str(self.month)):
            raise ValueError(f"month must look like '2025-03', not {self.month!r}.")
        if not self.min_seconds >= 0:
            raise ValueError(f"min_seconds must be 0 or more, not {self.min_seconds!r}.")
        if self.dayfirst not in (None, True, False):
            raise ValueError(f"dayfirst must be True or False, not {self.dayfirst!r}.")
        try:
            zoneinfo.ZoneInfo("UTC" if self.timezone is None else self.timezone)
        except (KeyError, ValueError, OSError):
            message = f"Unknown timezone {self.timezone!r}; name one like 'Europe/Oslo'."
            raise ValueError(message) from None
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            message = f"Unknown encoding {self.encoding!r}; name one like 'cp1252'."
            raise ValueError(message) from None

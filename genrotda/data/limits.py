"""How much input is too much. docs/data.md lists these."""

MAX_UNPACKED_BYTES = 50 * 10**9
MAX_COMPRESSION = 200  # trip files shrink about 5 times; checked from 100 MB on
MAX_NESTING = 4
MAX_FILES = 20_000
MAX_WORKBOOK_BYTES = 10**9  # unpacked
MAX_FEED_BYTES = 10**8
MAX_LINE = 10**6
MAX_COLUMNS = 5_000
MAX_VALUE = 1_000  # bytes in an id, a time or a number
MAX_STATIONS = 100_000
MAX_DAYS = 10_000
MAX_GRID_ROWS = 100_000_000


def check(amount: int, limit: int, what: str, advice: str = "") -> None:
    if amount > limit:
        raise ValueError(f"past the limit of {limit:,} {what}. {advice}".strip())


def check_unpacked(size: int, packed: int, so_far: int = 0) -> None:
    """Refuse what unpacks to more than any real export does."""
    if so_far + size > MAX_UNPACKED_BYTES:
        raise ValueError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1e9:g} GB.")
    if size > max(10**8, MAX_COMPRESSION * packed):
        raise ValueError(f"unpacks to more than the limit of {MAX_COMPRESSION} times its size.")

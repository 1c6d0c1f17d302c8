"""From files to the demand table. `read_demand` in demand.py goes through these, in order:

files.py                       finds the files in folders and archives
tables.py, layouts.py          read each format as text, and find which column means what
records.py, values.py, ids.py  turn that text into times, counts and station ids
repeats.py                     counts each trip once
gaps.py, observed.py           decide which station-hours get a row

download.py fetches Citi Bike's files, and simulate.py writes those of a simulated city.
"""

import lazy_loader

_NAMES = {
    "demand": ["read_weather"],
    "ids": ["with_same_ids"],
    "simulate": ["write_simulated_month"],
}
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs=_NAMES)

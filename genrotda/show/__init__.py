"""What the notebooks draw and save with. They take every name from here."""

from genrotda.show.page import TOY, Page, answer, as_text, listed, ranking, say, with_interval
from genrotda.show.plots import arrows, cloud, legend_below, lines, panels, station_map
from genrotda.show.sliders import Move, error_chart, slider_chart
from genrotda.show.tables import (
    accounts,
    compare_stations,
    describe,
    gaps_note,
    overlap_note,
    unobserved,
)
from genrotda.study.dots import ALARM, GREY, MOVED, SOURCE, TARGET, dots, style

"""A toy's picture with sliders, as a Vega-Lite chart that holds every slider position's result.

It needs no kernel, so it still works after the notebook is saved and opened again.
"""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from genrotda.show.page import TOY
from genrotda.show.plots import MOVED, SOURCE, TARGET


class Move(NamedTuple):
    """Three sets of 2-D rows, equal in number."""

    source: np.ndarray
    target: np.ndarray
    moved: np.ndarray


def slider_chart(
    compute: Callable[..., Move], start: dict[str, float], **choices: list[float]
) -> dict[str, Any]:
    """One slider for each keyword of `compute`, over its `choices` and its value in `start`."""
    choices = {name: sorted({*values, start[name]}) for name, values in choices.items()}
    frames = []
    for values in tqdm(list(product(*choices.values())), "Slider positions", leave=False):
        position = dict(zip(choices, values, strict=True))
        move = compute(**position)
        columns = {
            f"{cloud}_{axis}": rows[:, index].round(2)
            for cloud, rows in move._asdict().items()
            for index, axis in enumerate("xy")
        }
        frames.append(pd.DataFrame(position | columns))
    table = pd.concat(frames)

    # A slider counts its steps, as its values are uneven. The title shows the values.
    chosen = {name: f"{values}[{name}_step - 1]" for name, values in choices.items()}
    title = " + ',  ' + ".join(f"'{name} = ' + {value}" for name, value in chosen.items())
    is_chosen = " && ".join(f"datum.{name} == {value}" for name, value in chosen.items())
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
        "title": {"text": {"expr": title}, "subtitle": TOY},
        "width": 620,
        "height": 320,
        "data": {
            "values": table.to_csv(index=False, lineterminator="\n"),
            "format": {"type": "csv", "parse": dict.fromkeys(table, "number")},
        },
        "params": [_slider(name, values, start[name]) for name, values in choices.items()],
        "transform": [{"filter": is_chosen}],
        "layer": _layers(table),
    }


def _slider(name: str, values: list[float], start: float) -> dict[str, Any]:
    label = f"{name}, {values[0]:g} to {values[-1]:g}: step "
    bind = {"input": "range", "min": 1, "max": len(values), "step": 1, "name": label}
    return {"name": f"{name}_step", "value": values.index(start) + 1, "bind": bind}


def _layers(table: pd.DataFrame) -> list[dict[str, Any]]:
    def position(cloud: str) -> dict[str, Any]:
        """On axes that stay the same as the sliders move."""
        encoding = {}
        for axis, title in {"x": "feature 1", "y": "feature 2"}.items():
            values = table.filter(regex=f"_{axis}$").to_numpy()
            scale = {"domain": [float(values.min()) - 0.3, float(values.max()) + 0.3]}
            field = {"field": f"{cloud}_{axis}", "type": "quantitative"}
            encoding[axis] = field | {"title": title, "scale": scale}
        return encoding

    ends = {"x2": {"field": "moved_x"}, "y2": {"field": "moved_y"}}
    layers = [{"mark": {"type": "rule", "color": "#cccccc"}, "encoding": position("source") | ends}]
    colours = {"domain": list(Move._fields), "range": [SOURCE, TARGET, MOVED]}
    shapes = {"domain": list(Move._fields), "range": ["circle", "square", "triangle"]}
    for cloud in Move._fields:
        mark = {"type": "point", "filled": True, "size": 40, "opacity": 0.9}
        look = {
            "color": {"datum": cloud, "scale": colours},
            "shape": {"datum": cloud, "scale": shapes},
        }
        layers.append({"mark": mark, "encoding": position(cloud) | look})
    return layers

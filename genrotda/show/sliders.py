"""Pictures with sliders, as Vega-Lite charts that hold the result of every slider position.

They need no kernel, so they work on the site, and in a notebook that was saved and opened again.
"""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from genrotda.show.page import TOY
from genrotda.study.dots import MOVED, SOURCE, TARGET, style


class Move(NamedTuple):
    """Three sets of 2-D rows, equal in number."""

    source: np.ndarray
    target: np.ndarray
    moved: np.ndarray


def slider_chart(
    compute: Callable[..., Move], start: dict[str, float], **choices: list[float]
) -> dict[str, Any]:
    """A toy. Each keyword of `compute` gets a slider over its `choices` and its `start`."""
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
    return _chart(table, start, TOY) | {"layer": _layers(table)}


def error_chart(table: pd.DataFrame, start: dict[str, Any], label: str) -> dict[str, Any]:
    """A dot for the `mae` of each `method`. The columns that `start` names get the controls."""
    methods = list(table.method.unique())
    colours = {"domain": methods, "range": [style(method)["color"] for method in methods]}
    room = 0.05 * (table.mae.max() - table.mae.min())
    fixed = {"domain": [float(table.mae.min() - room), float(table.mae.max() + room)]}
    return _chart(table.round(5), start, label) | {
        "mark": {"type": "point", "filled": True, "size": 200, "opacity": 1, "tooltip": True},
        "encoding": {
            "x": {
                "field": "mae",
                "type": "quantitative",
                "title": "MAE (trips)",
                "scale": fixed,
                "axis": {"tickCount": 5, "labelOverlap": True},
            },
            "y": {"field": "method", "sort": methods, "title": None, "axis": {"grid": True}},
            "color": {"field": "method", "scale": colours, "legend": None},
        },
    }


def _chart(table: pd.DataFrame, start: dict[str, Any], label: str) -> dict[str, Any]:
    """The data and its controls: a slider for a column of numbers, and a menu for one of words."""
    controls, chosen, steps = [], {}, {}
    for name, first in start.items():
        values = table[name].drop_duplicates().tolist()
        if isinstance(first, str):
            menu = {"input": "select", "options": values, "name": f"{name} "}
            controls.append({"name": f"{name}_chosen", "value": first, "bind": menu})
            chosen[name] = f"{name}_chosen"
        else:
            # A slider counts its steps, as its values are uneven. The title shows the values.
            controls.append(_slider(name, values, first))
            steps[name] = values
            chosen[name] = f"{values}[{name}_step - 1]"

    title_lines = ", ".join(f"'{name} = ' + {value}" for name, value in chosen.items())
    is_chosen = " && ".join(f"datum.{name} == {value}" for name, value in chosen.items())
    numbers = dict.fromkeys(table.select_dtypes("number"), "number")
    text = {"labelFontSize": 14, "titleFontSize": 14}
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
        "title": {"text": {"expr": f"[{title_lines}]"}, "subtitle": label},
        "width": 620,
        "height": 320,
        "data": {
            "values": table.to_csv(index=False, lineterminator="\n"),
            "format": {"type": "csv", "parse": numbers},
        },
        "params": controls,
        "usermeta": steps,  # the site shows each value beside its slider
        "transform": [{"filter": is_chosen}],
        "config": {
            "axis": text,
            "legend": text | {"orient": "bottom"},
            "title": {"frame": "bounds", "fontSize": 15, "subtitleFontSize": 13},
        },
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
        mark = {"type": "point", "filled": True, "size": 70, "opacity": 0.9}
        look = {
            "color": {"datum": cloud, "scale": colours},
            "shape": {"datum": cloud, "scale": shapes},
        }
        layers.append({"mark": mark, "encoding": position(cloud) | look})
    return layers

"""A cached score may be used again only if nothing that the method runs has changed."""

import threading

import pytest

from genrotda.study.fingerprints import fingerprint

CODE = """
import functools
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

COLUMNS = ["lag_1"]

def helper(x, power=2):
    return np.sqrt(x) + [value + 10 for value in COLUMNS]

def scaler(factor):
    return lambda x: x * factor

class Base(BaseEstimator):
    floor = 0.5
    def fit(self, X, y, sample_domain):
        return Ridge(alpha=7).fit(X, y)

class Mine(Base):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale
    @property
    def offset(self):
        return 11
    @staticmethod
    def clip(x):
        return max(x, 13)
    def predict(self, X):
        return helper(X) - self.offset

model = Mine(scaler(3))
"""


def of(code):
    script = {"__name__": "__main__"}
    exec(code, script)
    return fingerprint(script["model"])


def test_comments_and_unused_code_change_nothing():
    assert of(CODE).has_own_code
    assert of("# a comment\nUNUSED = 1\n" + CODE) == of(CODE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"lag_1"', '"lag_2"'),
        ("power=2", "power=3"),
        ("np.sqrt", "np.log"),
        ("value + 10", "value + 20"),
        ("x * factor", "x / factor"),
        ("scaler(3)", "scaler(4)"),
        ("floor = 0.5", "floor = 0.6"),
        ("alpha=7", "alpha=8"),
        ("import Ridge", "import Lasso as Ridge"),
        ("return 11", "return 12"),
        ("13", "14"),
        ("- self.offset", "+ self.offset"),
    ],
)
def test_every_edit_is_noticed(old, new):
    assert of(CODE.replace(old, new)).digest != of(CODE).digest


def test_what_cannot_be_seen_has_no_fingerprint():
    assert fingerprint([threading.Lock()]) is None
    assert of(CODE.replace("def helper", "@functools.cache\ndef helper")) is None
    assert of(CODE.replace("return 11", "import my_module")) is None

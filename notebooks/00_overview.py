# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 00 Gen-ROTDA in five minutes
#
# **A model learned last year's demand. This year is different, and only a few of its counts are
# known. How can last year's data still help?**
#
# That is the question of Yiming Ma, *Robust OT-Guided Generative Residual Domain Adaptation for
# Bike-Sharing Demand Prediction under Temporal Domain Shift* (arXiv:2605.23115, 2026). This notebook
# shows the paper's answer on a *toy*: a small simulated data set. You need to know regression;
# optimal transport (OT) is explained on the way.
#
# We worked from the paper's abstract and a summary, not from its full text or code. So throughout,
# **Paper** marks what those state, and **Our choice** marks how we filled a gap.
#
# *Reads* nothing, and needs no network. *Writes* the figures `00_*`.
#
# Each notebook starts with its parameters. You can skip these two for now: notebook 04 explains them.

# %% tags=["parameters"]
# Parameters: change them, and then run all cells again.
keep_mass: float = 0.8  # the share of the transport plan's mass that is kept
reg: float = 0.05  # how blurred the transport plan is

# %%
import numpy as np
import pandas as pd

from genrotda import METHODS, GenROTDA, show, study
from genrotda.show import say

settings = study.read_parameters(globals())
page = show.Page(settings.out)

# %% [markdown]
# ## The four steps
#
# Last year is the *source*, and this year is the *target*. Each row is one station in one hour, and
# $y$ is its number of departures: the row's *label*. The idea is to **make last year's rows look like
# this year's, and then learn from them**.

# %%
steps = {
    "1. Anchor": "Predict from place\nand time alone.\nWhat that misses is\nthe residual.",
    "2. Generator": "A small network\nmoves last year's\nrows towards\nthis year's.",
    "3. Robust transport": "Pair old with new\nrows, drop the\nfarthest pairs, and\nmove the old again.",
    "4. Predictor": "Learn the residual\nfrom the moved rows\nand this year's\nfew known counts.",
}
figure, axes = show.panels(4, height=1.9)
box = {"boxstyle": "round,pad=0.6", "fc": "#eef5fa", "ec": show.SOURCE}
for ax, (name, what) in zip(axes, steps.items(), strict=True):
    ax.set_title(name, weight="bold")
    ax.text(0.5, 0.5, what, ha="center", va="center", size=12.5, bbox=box)
    ax.set_axis_off()
alt = "Four boxes, in order: anchor, generator, robust transport, predictor."
page.figure(figure, "00_steps", "Gen-ROTDA", alt, "From last year's rows to this year's forecast")

# %% [markdown]
# To *move* a row is to change the values of its *features*, the inputs of the model. Steps 2 and 3
# move only the source's rows. Each row keeps its own label. The final
# prediction adds the two models and undoes a logarithm:
#
# $$\hat{y} = \exp\left(a(A) + \hat{r}\right) - 1$$
#
# The models work on $z = \log(1 + y)$. $A$ holds a row's place and time, $a(A)$ is the anchor's
# prediction of $z$, and $\hat{r}$ predicts the *residual* $z - a(A)$. In step 3, a pair of one source
# row and one target row is *expensive* if its two rows' features are far apart.
#
# ## The method on a toy
#
# In this made-up city, two sensors tell how busy an hour will be. Then both *drift*: in the
# target year their values are too high. Also, some of the target's readings are completely wrong.

# %% [markdown]
# `X` holds the features, and `y` the labels, with NaN where a label is unknown. `domain` is positive
# for a source row, and negative for a target row. `settings` holds the parameters from the top of
# this notebook.

# %%
X, y, domain, test = study.drifting_sensor(outlier_share=0.15)
sensors = ["sensor_1", "sensor_2"]
model = GenROTDA(["hour"], sensors, **settings.method)
model.fit(X, y, sample_domain=domain)
moved = model.scaler_.inverse_transform(model.moved_)

# %%
figure, (above, below) = show.panels(1, 4.6, rows=2, sharex=True, sharey=True)
bars = {"bins": np.arange(-4, 21, 0.5), "density": True, "alpha": 0.7, "lw": 0}
for ax in above, below:
    ax.hist(X.sensor_1[domain < 0], color=show.TARGET, label="target", **bars)
    ax.text(17, 0.1, "wrong readings", ha="center")
    ax.set(ylabel="density")
above.hist(X.sensor_1[domain > 0], color=show.SOURCE, label="source", **bars)
below.hist(moved[:, 0], color=show.MOVED, label="source, moved", **bars)
above.set(title="Before")
below.set(title="After steps 2 and 3", xlabel="reading of sensor 1")
above.legend(loc="upper right")
below.legend(loc="upper right")
alt = "Histograms of one sensor in source and target, before and after the source is moved."
page.figure(figure, "00_toy", "The source is moved towards the target", alt)

# %%
strays = (moved > test[sensors].max().to_numpy() + 1).any(axis=1).sum()
say(f"""Above, the source's readings are lower than the target's, and the wrong readings lie far to the
right. Below, the source has moved onto the target. **{strays or "None"}** of its {len(moved)} rows
went to the wrong readings.""")

# %% [markdown]
# Does the move improve the predictions? We measure the mean absolute error (MAE) on fresh target
# rows.


# %%
def toy_error(method: str) -> float:
    chosen = settings.applied_to(METHODS)[method]
    fitted = GenROTDA(["hour"], sensors, **chosen).fit(X, y, domain)
    return (fitted.predict(test) - test.trips).abs().mean()


shown = ["Anchor-only", "Source-only", "Fine-tuning", "Gen-OTDA", "Gen-ROTDA"]
errors = pd.Series({name: toy_error(name) for name in shown})

# %%
figure, ax = show.panels(height=2.6)
show.dots(ax, errors, "MAE on fresh target rows (trips)")
page.figure(figure, "00_toy_errors", "What adaptation gains", "The MAE of five methods as dots.")

# %%
say(f"""*Anchor-only* uses the few target labels alone, and has an MAE of {errors["Anchor-only"]:.2f}.
*Source-only* uses last year's rows alone, and has {errors["Source-only"]:.2f}. *Fine-tuning* uses both
and moves nothing: {errors["Fine-tuning"]:.2f}. Moving the source
without dropping any pair (*Gen-OTDA*) gives {errors["Gen-OTDA"]:.2f}. The whole method gives
**{errors["Gen-ROTDA"]:.2f}**.""")

# %% [markdown]
# This toy was built for the method: the features drifted, while the demand behind them did not.
# Real demand need not shift in that way, and the other notebooks test whether it does.
#
# ## The notebooks
#
# Notebooks 02 to 04 build the method from scratch. Notebooks 05 to 08 are the paper's four experiments,
# and 09 gives the verdict. From 10 on, the work is ours, and not the paper's.
#
# | Notebook | Its question |
# |---|---|
# | [01 Data](01_data_prep.ipynb) | What is counted, and how do the years differ? |
# | [02 Anchor and baseline](02_anchor_fit.ipynb) | How well do steps 1 and 4 predict, with no row moved? |
# | [03 Generator](03_generator.ipynb) | Can a small network close the gap between the years? |
# | [04 Robust transport](04_robust_ot.ipynb) | What does trimming do, and how do the four steps join? |
# | [05 Main results](05_main_results.ipynb) | Which of nine methods predicts best? |
# | [06 Multi-year](06_multi_year.ipynb) | Which is best on average, over many pairs of years? |
# | [07 Robustness](07_robustness.ipynb) | Does trimming protect against abnormal rows? |
# | [08 Ablation](08_ablation.ipynb) | Which parts give the gain? |
# | [09 The verdict](09_claims.ipynb) | Does the paper hold? |
# | [10 Beyond the paper](10_beyond_the_paper.ipynb) | What should an operator use? |
# | [11 Your own data](11_your_own_data.ipynb) | On your files, what will tomorrow look like, and do the methods help? |
# | [12 A better method](12_a_better_method.ipynb) | With the paper's few rows, can anything beat doing no adaptation? |
# | [13 Why moving hurts](13_why_moving_hurts.ipynb) | When does moving raise the error, and what can be done about it? |
# | [14 Other places](14_other_places.ipynb) | Do the findings hold in Münster, Pittsburgh and Oslo? |
#
# ## Notation
#
# | Symbol | Meaning |
# |---|---|
# | $y$, $z = \log(1 + y)$ | trips in one station-hour, and their logarithm |
# | $A$ | stable features: position, hour, weekday |
# | $T$ | transfer features: the station's recent counts |
# | $a(A)$, $r = z - a(A)$ | the anchor and the residual |
# | $G(T) = T + h(T)$ | the generator; $h$ is a small network |
# | $C_{ij}$ | the cost of pairing source row $i$ with target row $j$ |
# | $P_{ij}$ | the coupling: the mass that goes from $i$ to $j$ |
# | $\varepsilon$ (`reg`) | how blurred the coupling is |
# | $\rho$ (`keep_mass`) | the share of the mass that is kept |
#
# Each term is explained where it first appears. The [glossary](../docs/glossary.md) has them all.
#
# ## The answer
#
# Last year's rows help if their features can be moved to where this year's are, without following
# this year's bad rows. For whether that pays on real trips, go to [notebook 09](09_claims.ipynb).

# %% [markdown]
# **Next:** [01 From trips to station-hours](01_data_prep.ipynb)

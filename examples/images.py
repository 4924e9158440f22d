"""Draws the pictures in docs/images."""

from pathlib import Path

import pandas as pd

import covary as cv

ROOT = Path(__file__).parents[1]

penguins = pd.read_csv(ROOT / "examples" / "penguins.csv")
fit = cv.ols("flipper_length_mm ~ body_mass_g + species", penguins)
figures = {
    "scatter": cv.correlate("body_mass_g", "flipper_length_mm", data=penguins).plot(),
    "fit": fit.plot(),
    "checks": fit.check().plot(),
}
for name, figure in figures.items():
    figure.savefig(ROOT / "docs" / "images" / f"{name}.png", dpi=90)

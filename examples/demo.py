"""The Palmer penguins, then ten million rows."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import covary as cv


def show(question: str, answer: object) -> None:
    print(f"\n== {question}\n\n{answer}")


penguins = pd.read_csv(Path(__file__).with_name("penguins.csv"))

show("Do heavier penguins have longer flippers?", cv.correlate("body_mass_g", "flipper_length_mm", data=penguins))
show("At the same mass, do the species differ?", cv.ols("flipper_length_mm ~ body_mass_g + species", penguins))
show("Does each species have its own slope?", cv.ols("flipper_length_mm ~ body_mass_g * species", penguins))

allometry = cv.line("flipper_length_mm", "body_mass_g", data=penguins, method="sma", log=True)
isometry = allometry.test(slope=3)
show("Does mass grow as the cube of flipper length?", allometry)
print(f"Against a slope of 3: F = {isometry.statistic:.2f}, p = {isometry.p_value:.2g}.")

species = cv.logit("species ~ body_mass_g", penguins[penguins["species"] != "Chinstrap"], event="Gentoo")
show("Can mass tell a Gentoo from an Adelie?", species)
per_100g = species.odds_ratios(per={"body_mass_g": 100}).iloc[1]
print(f"Odds ratio per 100 g: {per_100g.odds_ratio:.2f} ({per_100g.conf_low:.2f} to {per_100g.conf_high:.2f}).")
print(f"At 4,500 g, the probability of a Gentoo is {species.predict({'body_mass_g': [4500]})[0]:.2f}.")

rng = np.random.default_rng(1)
X = rng.standard_normal((10_000_000, 5))
y = 1 + X @ [0.5, -1, 2, 0, 0.25] + rng.standard_normal(len(X))
start = time.perf_counter()
large = cv.ols(X, y)
seconds = time.perf_counter() - start
show("Ten million rows", large)
info = cv.build_info()
print(f"Fitted in {1000 * seconds:.0f} ms with {info['instruction_set']} on {info['threads']} threads.")

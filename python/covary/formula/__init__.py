"""From a formula and a table's columns to the steps that compute a model's columns."""

"""Slow, plain answers to compare with."""

import decimal
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.special import expit


def close(want, rel=1e-10, floor=0):
    return pytest.approx(want, rel=rel, abs=floor, nan_ok=True)


def same_fit(got, want, rel=1e-9):
    """Every estimate and figure of two results."""
    assert got.terms == want.terms
    for name in ("estimate", "std_error", "df"):
        assert got.tidy()[name].to_numpy() == close(want.tidy()[name].to_numpy(), rel), name
    figures, wanted = got.to_dict(), want.to_dict()
    for name in {name for name, value in wanted.items() if not isinstance(value, dict)} - {"auc"}:
        assert figures[name] == (close(wanted[name], rel) if type(wanted[name]) is float else wanted[name]), name


def exact(values):
    return [Fraction(value) for value in np.asarray(values).tolist()]


def exact_correlation(x, y):
    x, y, n = exact(x), exact(y), len(x)

    def centred(a, b):
        return sum(p * q for p, q in zip(a, b, strict=True)) - sum(a) * sum(b) / n

    sxy = centred(x, y)
    return math.sqrt(sxy**2 / (centred(x, x) * centred(y, y))) * (1 if sxy > 0 else -1)


def exact_least_squares(columns, y, weights=None):
    """The normal equations in fractions. Returns the coefficients and the residual sum of squares."""
    columns, w = [*map(exact, columns), exact(y)], exact(np.ones(len(y)) if weights is None else weights)
    table = [[sum(p * q * r for p, q, r in zip(a, b, w, strict=True)) for b in columns] for a in columns]
    for k in range(len(columns) - 1):
        table[k] = [value / table[k][k] for value in table[k]]
        for i, row in enumerate(table):
            if i != k:
                table[i] = [value - row[k] * pivot for value, pivot in zip(row, table[k], strict=True)]
    return [float(row[-1]) for row in table[:-1]], table[-1][-1]


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def qr_fit(X, y, weights=None):
    """Coefficients and covariance, for a design that includes any intercept."""
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    q, r = np.linalg.qr(X * root[:, None])
    coef, inverse = np.linalg.solve(r, q.T @ (y * root)), np.linalg.inv(r)
    return coef, inverse @ inverse.T * np.sum(((y - X @ coef) * root) ** 2) / (len(y) - X.shape[1])


def newton_from(coef, X, y, weights=1):
    """One Newton step of the logistic likelihood, which is zero at the maximum; and the covariance there."""
    p = expit(X @ coef)
    covariance = np.linalg.inv(X.T @ (X * (weights * p * (1 - p))[:, None]))
    return covariance @ (X.T @ (weights * (y - p))), covariance


def precise_fit(columns, y, weights=None):
    """Coefficients and classical standard errors in 150 digits, which is exact for every double that results."""
    with decimal.localcontext(decimal.Context(prec=150)):
        table = np.array([[decimal.Decimal(value) for value in np.asarray(own).tolist()] for own in (*columns, y)])
        weighted = table if weights is None else table * [decimal.Decimal(w) for w in np.asarray(weights).tolist()]
        swept, terms = weighted @ table.T, len(columns)
        for k in range(terms):  # the sweep operator leaves the inverse in place, negated
            pivot, row = swept[k, k], swept[k].copy()
            swept -= np.outer(row, row / pivot)
            swept[k] = swept[:, k] = row / pivot
            swept[k, k] = -1 / pivot
        variance = swept[-1, -1] / (len(y) - terms)
        return swept[-1, :-1].astype(float), np.sqrt((-variance * swept.diagonal()[:-1]).astype(float))

"""The options of `make bench`, and the report at its end."""

from pathlib import Path

import pytest

from report import Findings, write_report

PARTS = ["speed", "sweep", "memory", "accuracy", "embedding"]
FINDINGS = Findings()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a short selection")
    parser.addoption("--parts", nargs="+", choices=PARTS, default=PARTS[:4], help="by default, all but embedding")
    parser.addoption("--output", type=Path, default=Path("build/benchmarks"), help="the folder for tables and charts")


def pytest_configure(config):
    for name in [*PARTS, "quick"]:
        config.addinivalue_line("markers", f"{name}: a part of the benchmark")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        marks = {mark.name for mark in item.iter_markers()}
        return marks & set(config.option.parts) and ("quick" in marks or not config.option.quick)

    items[:] = filter(is_wanted, items)


@pytest.fixture
def findings():
    return FINDINGS


@pytest.fixture
def memory():
    return FINDINGS.memory


@pytest.hookimpl(trylast=True)  # the ratios come after pytest-benchmark's tables
def pytest_terminal_summary(terminalreporter, config):
    if Findings() != FINDINGS:
        terminalreporter.write_line("\n" + write_report(FINDINGS, config.option.output))
        terminalreporter.write_line(f"The tables and charts are in {config.option.output}.")

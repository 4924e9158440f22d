import pytest

import covary as cv

TIMINGS, MEMORY = {}, {}


@pytest.fixture
def timings():
    return TIMINGS


@pytest.fixture
def memory():
    return MEMORY


def pytest_terminal_summary(terminalreporter):
    info, write = cv.build_info(), terminalreporter.write_line
    write(f"\ncovary {info['version']}, {info['instruction_set']}, {info['threads']} threads. Median times.\n")
    write(
        "| job | covary, ms | fastest peer | peer, ms | ratio | goal | other peers, ms |\n|---|--:|---|--:|--:|--:|---|"
    )
    for job, results in TIMINGS.values():
        times = {
            name + (f" (off by {error:.0e})" if error > job.tolerance else ""): 1000 * seconds
            for name, (seconds, error) in results.items()
        }
        ours, peers = times.pop("covary", None), sorted(times, key=times.get)
        if ours and peers:
            ratio, others = (times[peers[0]] / ours, ", ".join(f"{name} {times[name]:.4g}" for name in peers[1:]))
            goal = f"{job.goal:g}x{'' if ratio >= job.goal else ', missed'}"
            write(
                f"| {job.name} | {ours:.3g} | {peers[0]} | {times[peers[0]]:.4g} | {ratio:.1f}x | {goal} | {others} |"
            )
    write("\n| job | peak memory beyond the data, MB |\n|---|--:|")
    for name, megabytes in MEMORY.items():
        write(f"| {name} | {megabytes:.1f} |")

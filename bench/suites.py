#!/usr/bin/env python3
"""Times 2,000 small tests under `suite` against the same command alone, as a Markdown table.

usage: bench/suites.py [--rocmatrix FILE] [--runs N] [gtest|pytest|ctest]...
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COUNT = 2000

GTEST = f"""
#include <gtest/gtest.h>
struct Small : testing::TestWithParam<int> {{}};
TEST_P(Small, Sums) {{
  volatile unsigned sum = 0;
  for (int i = 0; i < 500000; i++) sum = sum * 3 + 1;
  EXPECT_NE(sum, 0u);
}}
INSTANTIATE_TEST_SUITE_P(Each, Small, testing::Range(0, {COUNT}));
"""
PYTEST = f"""
import pytest
@pytest.mark.parametrize("number", range({COUNT}))
def test_small(number): assert number >= 0
"""


def write_suite(framework: str, folder: Path) -> list[str]:
    """Returns the command that runs the suite."""
    if framework == "gtest":
        (folder / "small.cc").write_text(GTEST)
        subprocess.run(["g++", "small.cc", "-o", "small", "-lgtest_main", "-lgtest"], cwd=folder, check=True)
        return ["./small"]
    if framework == "pytest":
        (folder / "test_small.py").write_text(PYTEST)
        return ["pytest", "-q"]
    tests = (f"add_test(small{number} {shutil.which('true')})\n" for number in range(COUNT))
    (folder / "CTestTestfile.cmake").write_text("".join(tests))
    return ["ctest"]


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """The seconds on the clock, and those of CPU time in all the command's processes."""
    cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    started = time.monotonic()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    seconds = time.monotonic() - started
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before


def compare(rocmatrix: Path, framework: str, runs: int, folder: Path) -> str:
    alone = write_suite(framework, folder)
    kernel = f"[kernel.small]\nsuite = '{framework}'\nrun = {json.dumps(alone)}\n"
    (folder / "matrix.toml").write_text(f"[matrix]\nrocm = '6.3'\ntarget = 'gfx90a'\n{kernel}")
    ours = [os.fspath(rocmatrix), "run", "--engine=host", "--device=virtual", "--strict"]
    # The first pair installs ROCm and fills the caches.
    pairs = [(timed(ours, folder), timed(alone, folder)) for _ in range(runs + 1)][1:]

    [cell] = json.loads((folder / "reports/latest/results.json").read_text())["cells"]
    if [test["outcome"] for test in cell["tests"]] != ["pass"] * COUNT:
        raise SystemExit(f"{framework} did not give {COUNT} passing rows")

    def figure(kind: int) -> str:
        under, bare = (statistics.median(pair[side][kind] for pair in pairs) for side in (0, 1))
        return f"{under:.2f} s against {bare:.2f} s: {under / bare:.2f}×"

    return f"| {framework} | {figure(0)} | {figure(1)} |"


def main() -> None:
    frameworks = ["gtest", "pytest", "ctest"]
    parser = argparse.ArgumentParser(description="Measures what `suite` adds to a test suite.")
    parser.add_argument("--rocmatrix", type=Path, default=ROOT / "target/release/rocmatrix")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("frameworks", nargs="*", default=frameworks, help=", ".join(frameworks))
    args = parser.parse_args()
    if unknown := set(args.frameworks) - set(frameworks):
        parser.error(f"there is no framework {unknown.pop()}")

    print("| Suite | Time | CPU time |\n|---|---|---|", flush=True)
    for framework in args.frameworks:
        with tempfile.TemporaryDirectory() as folder:
            print(compare(args.rocmatrix.resolve(), framework, args.runs, Path(folder)), flush=True)


if __name__ == "__main__":
    main()

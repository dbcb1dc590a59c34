#!/usr/bin/env python3
"""Measures rocmatrix against scripts that run the same commands, and prints Markdown tables.

usage: bench/run.py [--rocmatrix FILE] [--engine podman|docker] [grid|containers|scale|vgpu|kernels]...
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Callable

import baseline
from interpreter import Interpreter
from measure import Usage, measure

ROOT = Path(__file__).resolve().parent.parent
TARGETS = "gfx803,gfx900,gfx906,gfx90a,gfx942,gfx1030,gfx1100,gfx1151,gfx1201"
GRID = ["--rocm=2.7,6.0,6.1,6.3", "--llvm=12,15..22", f"--target={TARGETS}"]
SHIPPED = "--kernel=saxpy,math"
JOBS = len(os.sched_getaffinity(0))

Cell = dict[str, Any]


class Bench:
    def __init__(self, rocmatrix: Path, engine: str, scratch: Path) -> None:
        self.rocmatrix, self.engine, self.scratch = str(rocmatrix), engine, scratch

    def run(self, *flags: str, engine: str = "host") -> tuple[Usage, list[Cell]]:
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        common = [f"--engine={engine}", f"--jobs={JOBS}", f"--out={out}"]
        usage = measure([self.rocmatrix, "run", *common, *flags], self.scratch)
        self.last_out = out
        return usage, json.loads((out / "results.json").read_text())["cells"]

    def run_grid(self, *flags: str, engine: str = "host") -> tuple[Usage, list[Cell]]:
        fetch = [self.rocmatrix, "fetch", f"--engine={engine}", *GRID, SHIPPED]
        measure(fetch, self.scratch)
        return self.run(*GRID, SHIPPED, *flags, engine=engine)

    def baseline_for(self, cells: list[Cell]) -> baseline.Scripts:
        return baseline.Scripts(self.rocmatrix, self.last_out, cells, self.scratch, JOBS)

    def grid(self) -> None:
        fresh, cells = self.run_grid("--device=virtual", "--no-cache")
        scripts = self.baseline_for(cells)
        bare, builds = scripts.on_host(with_probe=True), scripts.on_host(with_probe=False)
        cached, cached_cells = self.run_grid("--device=virtual")
        if verdicts(cached_cells) != verdicts(cells):
            raise SystemExit("a cached run gave other verdicts than --no-cache")
        unchanged, _ = self.run_grid("--device=none")

        compare(f"Empty build cache, on the host ({len(cells)} cells)", fresh, bare)
        compare("Nothing changed, every cell loaded again", cached, bare)
        compare("Nothing changed, `--device none`, against builds alone", unchanged, builds)
        per_cell = [f"{1e3 * cpu / len(cells):.1f} ms" for cpu in (fresh.own_cpu, fresh.agents_cpu)]
        row("The harness's own CPU time per cell", f"{per_cell[0]}, and its agents' {per_cell[1]}")

    def containers(self) -> None:
        fresh, cells = self.run_grid("--device=virtual", "--no-cache", engine=self.engine)
        # The oldest ROCm's image is the base image and one more library, so it serves every cell.
        image = next(it["versions"]["rocm"]["image"] for it in cells if it["outcome"] == "pass")
        bare = self.baseline_for(cells).in_containers(self.engine, image)
        compare(f"Empty build cache, under {self.engine}, against a container per cell", fresh, bare)

    def scale(self) -> None:
        def kernels(count: int) -> str:
            manifest = (ROOT / "kernels/saxpy/kernel.toml").read_text()
            manifest = manifest.replace('"saxpy.cl"', json.dumps(str(ROOT / "kernels/saxpy/saxpy.cl")))
            manifest = manifest.replace('".."', json.dumps(str(ROOT / "kernels")))
            names = [f"k{number}" for number in range(count)]
            tables = "".join(f"[kernel.{name}]\n{manifest}" for name in names)
            matrix = self.scratch / f"{count}" / "matrix.toml"
            matrix.parent.mkdir()
            matrix.write_text(f"[matrix]\nkernel = {json.dumps(names)}\n{tables}")
            return f"--matrix={matrix}"

        wide = ["plan", "--format=json", kernels(309), *GRID]
        plan = measure([self.rocmatrix, *wide], self.scratch)
        row("`plan` of 100,116 cells", f"{plan.seconds:.2f} s and {plan.megabytes:.0f} MB")

        def cached_run(matrix: str) -> Usage:
            runs = [self.run(matrix, *GRID, "--device=none")[0] for _ in range(4)]
            return min(runs[1:], key=lambda usage: usage.seconds)

        few, many = cached_run(kernels(2)), cached_run(kernels(20))
        time, memory = many.seconds / few.seconds, many.megabytes / few.megabytes
        row("Ten times the cells (6,480, cached)", f"{time:.1f}× the time and {memory:.1f}× the memory")

    def vgpu(self) -> None:
        cell = ["--device=virtual", "--rocm=6.3", "--llvm=19", "--target=gfx90a"]
        matrix = f"--matrix={Path(__file__).resolve().with_name('matrix.toml')}"

        def median(kernel: str, counts: Callable[[str], bool], runs: int) -> float:
            def seconds() -> float:
                [result] = self.run(matrix, *cell, f"--kernel={kernel}")[1]
                if result["outcome"] not in ("pass", "partial"):
                    raise SystemExit(f"{kernel}: {result['message']}")
                return float(sum(it["seconds"] for it in result["stages"] if counts(it["stage"])))

            return statistics.median(seconds() for _ in range(runs))

        million = median("million", lambda stage: stage == "dispatch", 5)
        row("Dispatch of a saxpy of a million elements", f"{million:.2f} s")
        whole, load = (median(name, baseline.is_probe_stage, 21) for name in ("saxpy", "loaded"))
        times = f"{1e3 * whole:.0f} ms and {1e3 * load:.0f} ms"
        row("A whole probe of saxpy, and one that only loads it", f"{times}: {whole / load:.2f}×")

    def kernels(self) -> None:
        for title, figure in Interpreter(self.rocmatrix, self.scratch, JOBS).rows():
            row(title, figure)


def verdicts(cells: list[Cell]) -> list[Any]:
    return [(cell["id"], cell["outcome"], cell["stage"], cell["hsa_status"]) for cell in cells]


def compare(title: str, ours: Usage, theirs: Usage) -> None:
    speedup = theirs.seconds / ours.seconds
    row(title, f"{ours.seconds:.2f} s against {theirs.seconds:.1f} s: {speedup:.1f}× faster")


def row(title: str, figure: str) -> None:
    print(f"| {title} | {figure} |", flush=True)


def main() -> None:
    parts = ["grid", "containers", "scale", "vgpu", "kernels"]
    parser = argparse.ArgumentParser(description="Measures rocmatrix.")
    parser.add_argument("--rocmatrix", type=Path, help="the binary; by default a release build")
    parser.add_argument("--engine", choices=["podman", "docker"], default="podman")
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of {', '.join(parts)}")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    if args.rocmatrix is None:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
        args.rocmatrix = ROOT / "target/release/rocmatrix"

    print("| Measure | Figure |\n|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.rocmatrix.resolve(), args.engine, Path(scratch))
        for part in args.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()

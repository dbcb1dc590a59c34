"""Times kernels on the virtual GPU, side by side with the same work as scalar C."""

import json
import resource
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().with_name("kernels")
WAVE_SIZES = {"gfx90a": 64, "gfx1100": 32}
C_FLAGS = ["-O2", "-fno-tree-vectorize"]
RUNS = 3

ITEMS, ROUNDS = 65536, 4096
PLAIN_SIDE, MATRIX_CORES_SIDE = 384, 1024


@dataclass
class Work:
    title: str
    entry: str
    source: str
    sizes: list[int]
    """The arguments of the C program."""
    grid: list[int]
    workgroup: list[int]
    args: list[str]


def workloads(wave_size: int) -> list[Work]:
    def result(element: str, count: int) -> str:
        return f"{{ buffer = '{element}', len = {count}, expect = 'out.bin' }}"

    def scalar(value: int) -> str:
        return f"{{ scalar = 'u32', value = {value} }}"

    def product_args(element: str, side: int) -> list[str]:
        factors = [f"{{ buffer = '{element}', data = '{name}.bin' }}" for name in "ab"]
        return [result("f32", side * side), *factors, scalar(side)]

    plain, large = PLAIN_SIDE, MATRIX_CORES_SIDE
    return [
        Work(
            title=f"Integer loop, {ITEMS:,} × {ROUNDS:,} rounds",
            entry="integers",
            source="scalar.cl",
            sizes=[ITEMS, ROUNDS],
            grid=[ITEMS],
            workgroup=[256],
            args=[result("u32", ITEMS), scalar(ROUNDS)],
        ),
        Work(
            title=f"Plain {plain}³ product",
            entry="product",
            source="scalar.cl",
            sizes=[plain],
            grid=[plain, plain],
            workgroup=[16, 16],
            args=product_args("f32", plain),
        ),
        Work(
            title="The same product through LDS",
            entry="tiled",
            source="scalar.cl",
            sizes=[plain],
            grid=[plain, plain],
            workgroup=[16, 16],
            args=product_args("f32", plain),
        ),
        Work(
            title=f"{large}³ product of `f16` on the matrix cores",
            entry="matrix_cores",
            source="matrix_cores.cl",
            sizes=[large],
            grid=[large // 16 * wave_size, large // 16],
            workgroup=[wave_size, 1],
            args=product_args("f16", large),
        ),
    ]


def matrix(work: Work) -> str:
    """`loaded` is the same object with no launch, whose cost is taken off that of `launched`."""
    source = f"source = {json.dumps(str(SOURCES / work.source))}\nentry = '{work.entry}'\n"
    launch = f"grid = {work.grid}\nworkgroup = {work.workgroup}\nargs = [{', '.join(work.args)}]\n"
    return f"[kernel.loaded]\n{source}[kernel.launched]\n{source}{launch}"


@dataclass
class Run:
    cpu: float
    """Of rocmatrix and every process below it."""
    seconds: float
    problem: "str | None"


class Interpreter:
    def __init__(self, rocmatrix: str, scratch: Path, jobs: int) -> None:
        self.rocmatrix, self.scratch, self.jobs = rocmatrix, scratch / "interpreter", jobs
        self.scratch.mkdir()

    def rows(self) -> Iterator[tuple[str, str]]:
        subprocess.run(["cc", *C_FLAGS, SOURCES / "host.c", "-o", self.scratch / "host"], check=True)
        for target, wave_size in WAVE_SIZES.items():
            for work in workloads(wave_size):
                yield f"{work.title}, {target}", self.figure(work, target)

    def figure(self, work: Work, target: str) -> str:
        (self.scratch / "matrix.toml").write_text(matrix(work))
        in_c = min(self.run_c(work) for _ in range(RUNS))
        loaded = min((self.run("loaded", target, 1) for _ in range(RUNS)), key=lambda it: it.cpu)
        alone = min((self.run("launched", target, 1) for _ in range(RUNS)), key=lambda it: it.cpu)
        unchecked = min(self.run("launched", target, 1, "none").cpu for _ in range(RUNS))
        spread = [self.run("launched", target, self.jobs) for _ in range(RUNS)]
        if problem := next((run.problem for run in [alone, *spread] if run.problem), None):
            raise SystemExit(f"{work.entry} on {target}: {problem}")
        cpu, seconds = alone.cpu - loaded.cpu, min(run.seconds for run in spread) - loaded.seconds
        against = f"{cpu:.2f} s of CPU time against {in_c:.2f} s: {cpu / in_c:.2f}×"
        checks = f"The checks make that {cpu / (unchecked - loaded.cpu):.2f}× as long"
        return f"{against}. {checks}. With {self.jobs} jobs it takes {seconds:.2f} s"

    def run_c(self, work: Work) -> float:
        command = [str(self.scratch / "host"), work.entry, *map(str, work.sizes)]
        return float(subprocess.check_output(command, cwd=self.scratch))

    def run(self, kernel: str, target: str, jobs: int, checks: str = "all") -> Run:
        cell = ["--rocm=6.3", "--llvm=19", f"--target={target}", f"--kernel={kernel}"]
        options = ["--device=virtual", "--engine=host", f"--jobs={jobs}", "--out=out"]
        cpu, started = children_cpu(), time.monotonic()
        command = [self.rocmatrix, "run", *cell, *options, f"--checks={checks}"]
        ended = subprocess.run(command, cwd=self.scratch, capture_output=True, text=True)
        cpu, seconds = children_cpu() - cpu, time.monotonic() - started
        if ended.returncode != 0:
            raise SystemExit(f"{command} failed:\n{ended.stderr[-2000:]}")
        [result] = json.loads((self.scratch / "out/results.json").read_text())["cells"]
        return Run(cpu, seconds, None if result["outcome"] == "pass" else result["message"])


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime

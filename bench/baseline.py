"""The scripts that rocmatrix is measured against: each cell runs all of its steps, under xargs.

They hold the very commands that a run recorded. The probe's request and its virtual machine come
from `rocmatrix repro`.
"""

import json
import shlex
import tempfile
from pathlib import Path
from typing import Any

from measure import Usage, measure

Cell = dict[str, Any]


def is_probe_stage(stage: str) -> bool:
    return stage not in ("compile", "bitcode", "codegen", "link")


class Scripts:
    def __init__(self, rocmatrix: str, out: Path, cells: list[Cell], scratch: Path, jobs: int):
        self.cells, self.jobs = cells, jobs
        self.dir = Path(tempfile.mkdtemp(dir=scratch))
        self.store = Path(cells[0]["stages"][0]["command"][0]).parents[3]
        passing = {(it["target"], it["kernel"]): it["id"] for it in cells if it["outcome"] == "pass"}
        for (target, kernel), cell_id in passing.items():
            folder = f"--out={self.dir / target / kernel}"
            measure([rocmatrix, "repro", str(out), cell_id, folder, "--engine=host"], scratch)

    def on_host(self, with_probe: bool) -> Usage:
        return self.under_xargs([], with_probe)

    def in_containers(self, engine: str, image: str) -> Usage:
        mounts = [f"--volume={self.store}:{self.store}:ro", f"--volume={self.dir}:{self.dir}"]
        return self.under_xargs([engine, "run", "--rm", "--network=none", *mounts, image], True)

    def under_xargs(self, prefix: list[str], with_probe: bool) -> Usage:
        root = Path(tempfile.mkdtemp(dir=self.dir))
        scripts = [self.write_script(root / cell["id"], cell, with_probe) for cell in self.cells]
        listing = root / "scripts"
        listing.write_text("\0".join(map(str, scripts)))
        usage = measure(["xargs", "-0", f"-a{listing}", "-n1", f"-P{self.jobs}", *prefix, "sh"], root)
        if with_probe:
            self.check_verdicts(root)
        return usage

    def check_verdicts(self, root: Path) -> None:
        """A script that failed early would be a quick and worthless baseline."""
        for cell in self.cells:
            events = root / cell["id"] / "events.jsonl"
            text = events.read_text() if events.exists() else ""
            if ('"Done"' in text and '"Stopped"' not in text) != (cell["outcome"] == "pass"):
                raise SystemExit(f"the script for {cell['id']} disagrees with rocmatrix")

    def write_script(self, folder: Path, cell: Cell, with_probe: bool) -> Path:
        folder.mkdir()
        lines = [f"cd {shlex.quote(str(folder))} && exec >log 2>&1"]
        for stage in cell["stages"]:
            if not is_probe_stage(stage["stage"]):
                lines.append(f"{shlex.join(stage['command'])} || exit 0")
            elif stage["command"] and with_probe:
                lines.append(f"{self.prepare_probe(folder, cell)} {shlex.join(stage['command'])}")
        script = folder / "cell.sh"
        script.write_text("\n".join([*lines, "exit 0\n"]))
        return script

    def prepare_probe(self, folder: Path, cell: Cell) -> str:
        """Writes the request, and returns the variables to put before the probe."""
        repro, runtime = self.dir / cell["target"] / cell["kernel"], Path(cell["runtime"]["file"])
        request = json.loads((repro / "launch.json").read_text()) | {"runtime": str(runtime)}
        (folder / "request.json").write_text(json.dumps(request))
        (folder / "here").symlink_to(repro)
        variables = {
            "LD_LIBRARY_PATH": runtime.parent,
            "LD_PRELOAD": repro / "tools/libvgpu.so",
            "ROCMATRIX_VGPU_MACHINE": repro / "tools/machine",
        }
        return " ".join(f"{name}={shlex.quote(str(value))}" for name, value in variables.items())

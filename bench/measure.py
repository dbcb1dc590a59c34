"""The time and memory of one command, with its own CPU time apart from its children's."""

import os
import re
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
MEMORY_SAMPLING_SECONDS = 0.005
CHILD_SAMPLING_SECONDS = 0.5


@dataclass
class Usage:
    seconds: float
    own_cpu: float
    agents_cpu: float
    """That of its direct children, as last sampled."""
    megabytes: float


def measure(command: list[str], folder: Path) -> Usage:
    children: dict[int, float] = {}
    peak_kilobytes = [0]
    ended = threading.Event()

    # The kernel's own figure for a child starts from the peak of this script.
    def sample_memory() -> None:
        # Often at first, for a short command, and then seldom, so as not to slow a long one.
        while not ended.wait(max(MEMORY_SAMPLING_SECONDS, (time.monotonic() - started) / 100)):
            peak_kilobytes[0] = max(peak_kilobytes[0], high_water_mark(process.pid))

    def sample_children() -> None:
        while not ended.wait(CHILD_SAMPLING_SECONDS):
            for child in children_of(process.pid):
                children[child] = max(children.get(child, 0), cpu_seconds(child))

    with tempfile.TemporaryFile() as output:
        started = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        for sample in (sample_memory, sample_children):
            threading.Thread(target=sample).start()
        # Left unreaped for a moment, since only /proc tells its time from its children's.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds, own_cpu = time.monotonic() - started, cpu_seconds(process.pid)
        ended.set()
        if process.wait() != 0:
            output.seek(0)
            raise SystemExit(f"{command} failed:\n{output.read()[-2000:].decode(errors='replace')}")
    return Usage(seconds, own_cpu, sum(children.values()), peak_kilobytes[0] / 1024)


def proc_file(pid: int, name: str) -> str:
    """Empty if the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def stat_fields(pid: int) -> list[str]:
    """Those after the process's name."""
    return proc_file(pid, "stat").rpartition(") ")[2].split()


def high_water_mark(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", proc_file(pid, "status"))
    return int(found[1]) if found else 0


def children_of(parent: int) -> list[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if stat_fields(pid)[1:2] == [str(parent)]]


def cpu_seconds(pid: int) -> float:
    user_and_system = stat_fields(pid)[11:13]
    return sum(map(int, user_and_system)) / TICKS_PER_SECOND

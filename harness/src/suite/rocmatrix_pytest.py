"""The pytest plugin through which rocmatrix follows and picks tests. See pytest.rs."""

# Many clusters have Python 3.6, so the annotations are of the old kind.
# The decorators of older releases of pluggy have no types.
# mypy: allow-untyped-decorators

import json
import os
import re
from typing import Any, Dict, Generator, List, Optional

import pytest

MARKER = "\x1erocmatrix:"
MAX_TEXT = 8000
Wrapper = Generator[None, Any, None]

# A pytest that one of the tests starts must neither load this plugin nor report to rocmatrix.
selection_file = os.environ.pop("ROCMATRIX_PYTEST_SELECTION", None)
other_plugins = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name != __name__]
if other_plugins:
    os.environ["PYTEST_PLUGINS"] = ",".join(other_plugins)

# pytest has not yet begun to capture output, so this is the real stdout.
channel = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")


def send(*events: Dict[str, Any]) -> None:
    channel.write("".join(f"{MARKER}{json.dumps(event, ensure_ascii=False)}\n" for event in events))
    channel.flush()


def finished(name: str, end: str, report: Any, seconds: Optional[float]) -> Dict[str, Any]:
    """`report` is the one that explains why the test did not pass."""
    message, output = None, ""
    if hasattr(report, "wasxfail"):
        message = f"expected to fail: {report.wasxfail}".rstrip(": ")
    elif report is not None and isinstance(report.longrepr, tuple):
        message = str(report.longrepr[2])
    elif report is not None:
        text = report.longreprtext.strip()
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message if crash else re.sub(r"^E +", "", text.rpartition("\n")[2])
        printed = "".join(content for _, content in report.sections)
        output = f"{printed[-MAX_TEXT:]}\n{text[-MAX_TEXT:]}"
    test = {"name": name, "end": end, "output": output, "seconds": seconds}
    return {"finished": {**test, "message": message and message[:MAX_TEXT]}}


class Reporter:
    """Tells rocmatrix what pytest collects, and when each test starts and ends."""

    def __init__(self) -> None:
        self.reports: Dict[str, List[Any]] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        """This imports a file or a folder's conftest.py, which may crash as a test may."""
        if collector is not collector.session:
            send({"collecting": collector.nodeid})
        yield
        send({"collected": None})

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            send(finished(report.nodeid or "collection", report.outcome, report, None))

    def pytest_collection_finish(self, session: Any) -> None:
        send(*({"listed": item.nodeid} for item in session.items), {"list_ended": None})

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        send({"started": nodeid})

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.setdefault(report.nodeid, []).append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        reports = self.reports.get(nodeid, [])
        # pytest-rerunfailures ends each attempt, and only the last one has a teardown.
        if reports and reports[-1].outcome == "rerun":
            return
        self.reports.pop(nodeid, None)
        first = {report.outcome: report for report in reversed(reports)}
        if "failed" in first:
            end, report = "failed", first["failed"]
        elif not any(report.when == "call" and report.passed for report in reports):
            end, report = "skipped", first.get("skipped")
        elif "rerun" in first:
            end, report = "passed_on_retry", first["rerun"]
        else:
            end, report = "passed", None
        send(finished(nodeid, end, report, sum(report.duration for report in reports)))


class Selector:
    """Narrows the run to the tests that rocmatrix asks for."""

    def __init__(self, selection: Dict[str, Any]) -> None:
        self.broken = set(selection["left_out"])
        self.wanted = set(selection["only"] or [])
        self.wanted_files = {file_of(name) for name in self.wanted}

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Leaves out what crashed before, and saves the import of files that are not needed."""
        name = collector.nodeid
        is_file = isinstance(collector, pytest.Module) and not isinstance(collector, pytest.Package)
        is_unwanted = is_file and self.wanted and name not in self.wanted_files
        # pytest stops if it cannot find a test that its command line names.
        if name in self.broken or (is_unwanted and "::" not in "".join(collector.config.args)):
            return pytest.CollectReport(name, "passed", None, [])
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        if self.wanted:
            items[:] = [item for item in items if item.nodeid in self.wanted]


def file_of(nodeid: str) -> str:
    return nodeid.partition("::")[0]


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Wrapper:
    # What pytest captures from file descriptors dies with it, and so would the runtime's last words.
    if selection_file and getattr(early_config.known_args_namespace, "capture", None) == "fd":
        early_config.known_args_namespace.capture = "sys"
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Wrapper:
    config.pluginmanager.register(Reporter())
    if selection_file:
        with open(selection_file, encoding="utf-8") as file:
            config.pluginmanager.register(Selector(json.load(file)))
        vars(config.option).update(continue_on_collection_errors=True, maxfail=0)
        # The tests share one GPU, and a crash must have one test to blame. So xdist is turned off.
        vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])
    yield

"""pytest in steps, so that each test is under the cap: a line in runs one, and a line out tells how."""

import json
import os
import sys
from contextlib import closing, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from tests.limits.capped import Capped
from tests.machine import temporary_cluster

_SPENT_MEGABYTES = 400  # Past this, what earlier tests left behind would count against the next.


def run_tests(bench, tests):
    while tests:
        # The server is ours, so that it is stopped even when the cap ends the tests.
        with temporary_cluster(durable=False) as cluster:
            command = [sys.executable, "-m", __name__, cluster.url, *tests]
            with closing(Capped(command, bench.folder, {})) as process:
                tests = _run_some(bench, process)


def _run_some(bench, process):
    """Gives those that are left for a fresh process."""
    reply = process.ask(b"")
    if reply.fault:
        bench.record("finding them", reply, reply.fault)
        return []
    left = reply.result["collected"]
    while left and not reply.fault:
        reply = process.ask(b"")
        fault = reply.fault or reply.result.get("error", {}).get("cause", "")
        bench.record(left.pop(0).partition("::")[2], reply, fault)
        if reply.megabytes > _SPENT_MEGABYTES:
            break
    return left


class _Steps:
    def __init__(self):
        self._orders, self._replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)

    def pytest_collection_finish(self, session):
        self._orders.readline()
        if not session.testsfailed:
            self._reply({"collected": [f"{item.path}::{item.name}" for item in session.items]})

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        self._orders.readline()
        self._result = {}
        ran = yield
        self._reply(self._result)
        return ran

    def pytest_runtest_logreport(self, report):
        if not report.passed:  # A test that is skipped has tried nothing.
            self._result = {"error": {"code": report.outcome, "cause": report.longreprtext[-600:]}}

    def _reply(self, result):
        print(json.dumps(result), file=self._replies, flush=True)


if __name__ == "__main__":
    server = nullcontext(SimpleNamespace(url=sys.argv[1]))
    with patch("tests.machine.temporary_cluster", return_value=server):
        options = ["--tb=short", "-p", "no:cacheprovider", "--basetemp=tests"]
        pytest.main([*options, *sys.argv[2:]], plugins=[_Steps()])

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


def run_tests(bench, tests):
    # The server is ours, so that it is stopped even when the cap ends the tests.
    with temporary_cluster(durable=False) as cluster:
        command = [sys.executable, "-m", __name__, cluster.url, *tests]
        with closing(Capped(command, bench.folder, {})) as process:
            reply = process.ask(b"")
            for name in reply.result["collected"] if reply.result else ():
                reply = process.ask(b"")
                bench.record(
                    name, reply, reply.fault or reply.result.get("error", {}).get("cause", "")
                )
                if reply.fault:
                    break
            if reply.fault:
                bench.record("the tests that were left", reply, reply.fault)


class _Steps:
    def __init__(self):
        self._orders, self._replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)

    def pytest_collection_finish(self, session):
        self._orders.readline()
        if not session.testsfailed:
            self._reply({"collected": [item.name for item in session.items]})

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

"""A process that is ended when it takes too much memory or time."""

import json
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psutil

from tests.harness import environment

MOST_MEGABYTES = 1000  # resident, of the program and its children together
MOST_SECONDS = 180
MOST_CPU_SECONDS_TO_REFUSE = 10  # CPU, so that a busy machine fails nothing


@dataclass(frozen=True, kw_only=True)
class Reply:
    result: dict | None  # None if the program died or was ended
    fault: str
    seconds: float
    cpu_seconds: float
    megabytes: float

    @property
    def outcome(self):
        """The error's code, or ok."""
        return (
            "none" if self.result is None else str(self.result.get("error", {}).get("code", "ok"))
        )


class Capped:
    """Takes a line and answers with a line of JSON, as `chat --json` and `mcp` do."""

    def __init__(self, command, folder, settings):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (It lasts until `close`.)
        self._child = psutil.Popen(
            command,
            cwd=folder,  # The program writes its files where it runs.
            env=environment(**settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self._threads = ThreadPoolExecutor(2)
        self._cpu_of = {}

    def ask(self, line: bytes) -> Reply:
        start, spent = time.monotonic(), self._usage()[1]
        answered = threading.Event()
        sending = self._threads.submit(self._send, line)
        reading = self._threads.submit(self._child.stdout.readline)
        reading.add_done_callback(lambda _: answered.set())
        peak, fault = 0, ""
        while not fault and not (answered.wait(0.04) and sending.done()):
            if answered.is_set():  # A line may be refused before all of it is in.
                time.sleep(0.04)
            peak = max(peak, self._usage()[0])
            if peak > MOST_MEGABYTES:
                fault = "over the cap on memory"
            elif time.monotonic() - start > MOST_SECONDS:
                fault = "over the cap on time"
        seconds, (megabytes, cpu_seconds) = time.monotonic() - start, self._usage()
        if fault:
            self._kill()
        elif not reading.result():
            fault = f"crashed: {self._last_words()}"
        elif b'"code": "internal"' in reading.result():
            fault = f"failed inside: {self._last_words()}"
        return Reply(
            result=None if fault else json.loads(reading.result()),
            fault=fault,
            seconds=seconds,
            cpu_seconds=cpu_seconds - spent,
            megabytes=max(peak, megabytes),
        )

    def close(self):
        self._kill()
        self._child.wait()
        self._threads.shutdown()
        for stream in (self._child.stdin, self._child.stdout, self._log):
            with suppress(BrokenPipeError):
                stream.close()

    def _send(self, line):
        with suppress(BrokenPipeError):
            self._child.stdin.writelines([line, b"\n"])
            self._child.stdin.flush()

    def _family(self):
        with suppress(psutil.NoSuchProcess):
            return [self._child, *self._child.children(recursive=True)]
        return []

    def _usage(self):
        """Megabytes now, and CPU seconds so far, those of ended children included."""
        resident = 0
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                resident += process.memory_info().rss
                self._cpu_of[process.pid] = sum(process.cpu_times()[:2])
        return resident / 1e6, sum(self._cpu_of.values())

    def _kill(self):
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _last_words(self):
        size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(0, size - 1000))
        return self._log.read().decode(errors="replace").strip()

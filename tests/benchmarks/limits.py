"""Goes past every limit of docs/limits.md, under a cap on memory and time.

    nice python -m tests.benchmarks.limits [--all] [NAME...]

The names are those in tests/limits/template.md. It prints each try's outcome, seconds, CPU seconds
and peak megabytes, and fails on a crash, a wrong outcome, a slow refusal or a cap. Postgres is outside
the figures, and those of a test include its stand-ins.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from tests.benchmarks.script import fresh_database
from tests.limits.bench import Bench
from tests.limits.site import open_site
from tests.limits.stepping import run_tests
from tests.limits.template import TRIALS, tries_of_rows, written_tests

# These mostly wait, so each has a program of its own beside the others.
_WAITING = ("download_time", "feed_time", "page_time", "sandbox")


@contextmanager
def open_bench(database_url, everything):
    with open_site() as site, tempfile.TemporaryDirectory() as folder:
        settings = {
            "DATABASE_URL": database_url,
            "SEARXNG_URL": site.url,
            "INSIGHTGAP_EMBEDDING_MODEL": "off",
            # No mail is approved, so none is sent.
            "SMTP_URL": site.url.replace("http", "smtp"),
            "EMAIL_FROM": "bot@example.org",
        }
        bench = Bench(site=site, folder=Path(folder), settings=settings, everything=everything)
        with closing(bench):
            yield bench


def run(names, database_url, everything):
    with open_bench(database_url, everything) as bench:
        for bench.trial in filter(TRIALS.get, names):
            TRIALS[bench.trial](bench)
        if tests := list(filter(None, map(written_tests().get, names))):
            bench.trial = "test"
            run_tests(bench, sorted(tests))
    return bench


def summary(tries):
    refusals = [each for each in tries if each[1].outcome != "ok"]
    for what, among, figure in (
        ("Slowest refusal, in CPU seconds", refusals, "cpu_seconds"),
        ("Slowest try, in seconds", tries, "seconds"),
        ("Most megabytes", tries, "megabytes"),
    ):
        if among:
            most, name = max((getattr(reply, figure), name) for name, reply in among)
            yield f"{what}: {most:.1f} ({name})"


def main():
    rows = tries_of_rows()
    known = list(dict.fromkeys(name for row in rows for name in row))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="all of them unless given")
    parser.add_argument("--all", action="store_true", help="also take in the largest documents")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"tests/limits/template.md does not name {min(unknown)}")
    chosen = options.names or known

    lanes = [
        *([name] for name in chosen if name in _WAITING),
        [name for name in chosen if name in TRIALS and name not in _WAITING],
        [name for name in chosen if name not in TRIALS],
    ]
    print(f"{'Try':80} {'Outcome':18} {'s':>6} {'CPU s':>6} {'MB':>6}")
    with fresh_database() as url, ThreadPoolExecutor(len(lanes)) as threads:
        benches = list(threads.map(lambda names: run(names, url, options.all), lanes))
    tries = [each for bench in benches for each in bench.tries]
    failures = [each for bench in benches for each in bench.failures]
    tried = sum(set(row) <= set(chosen) for row in rows)
    print(f"\n{tried} of {len(rows)} rows, {len(tries)} tries, {len(failures)} failed.")
    print(*summary(tries), *failures, sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())

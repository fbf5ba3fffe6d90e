"""Marks the runs of a story on all platforms but one as `repeat`, which `./check` leaves out.

The story's name chooses the platform, so each platform gets its share, and always the same one.
"""

import zlib
from collections import defaultdict

import pytest

PLATFORMS = ("slack", "discord", "terminal")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    stories = defaultdict(list)
    for item in items:
        name, _, case = item.nodeid.removesuffix("]").partition("[")
        rest = [word for word in case.split("-") if word not in PLATFORMS]
        if "database_url" in item.fixturenames and not item.get_closest_marker("every_platform"):
            stories[" ".join([name, *rest])].append(item)
    for story, runs in stories.items():
        del runs[zlib.crc32(story.encode()) % len(runs)]
        for item in runs:
            item.add_marker("repeat")

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# The workers use all cores between them, so idle threads of these libraries would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "1")


@pytest.fixture(scope="session")
def datasets():
    """The folder of public data sets, which are not part of the repository."""
    if "GPWARP_DATASETS" not in os.environ:
        pytest.skip("set GPWARP_DATASETS to the folder of public data sets")
    return Path(os.environ["GPWARP_DATASETS"])


def pytest_itemcollected(item):
    needs_more = "datasets" in item.fixturenames or "firefox" in item.name
    if needs_more and not any(map(item.get_closest_marker, ("peers", "real_images"))):
        item.add_marker("slow")


def pytest_sessionfinish(session):
    """Where everything is installed, a skipped test is a fault."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("GPWARP_NO_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED

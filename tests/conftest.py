import os
import tempfile
from pathlib import Path

import pytest
import threadpoolctl
from hypothesis import settings
from support.daemons import running_daemon

from samevoice.models import open_model

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for child processes: tests run side by side, and idle BLAS threads spin
threadpoolctl.threadpool_limits(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.register_profile("fuzz", derandomize=False, deadline=None, max_examples=800, print_blob=True)


def pytest_configure(config):
    settings.load_profile(config.getoption("--hypothesis-profile") or "seeded")


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """Default paths of its own for each test. It is short, because a socket's path has a length limit."""
    with tempfile.TemporaryDirectory(prefix="sv") as folder:
        for name in ("XDG_DATA_HOME", "XDG_RUNTIME_DIR"):
            monkeypatch.setenv(name, folder)
        for name in ("SAMEVOICE_STORE", "SAMEVOICE_CONTROL", "SAMEVOICE_EVENTS"):
            monkeypatch.delenv(name, raising=False)
        yield Path(folder)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A folder for property tests, whose examples cannot each have a `tmp_path`."""
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="session")
def model():
    return open_model(None)


@pytest.fixture(scope="module")
def daemon():
    """A daemon with `linda` enrolled, shared by a module's tests."""
    with running_daemon(enrolled=True) as running:
        yield running


@pytest.fixture(scope="session")
def corpus():
    return Path(os.environ["SAMEVOICE_CORPUS"])

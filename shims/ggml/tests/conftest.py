import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every case, and not a sample")


def pytest_configure():
    for name in list(os.environ):
        if name.startswith(("POLYDEV_", "GGML_")) and not name.startswith("POLYDEV_TEST_"):
            del os.environ[name]


@pytest.fixture
def full(request):
    return request.config.getoption("--full")

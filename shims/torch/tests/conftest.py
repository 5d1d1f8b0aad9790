"""Opens every backend in this process, each as a polydev device of its own."""

import os
from collections.abc import Iterator

import pytest
import torch
import torch_polydev

from support import BACKENDS


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--full", action="store_true", help="run the slow tests whole, and not on a sample"
    )


def pytest_configure() -> None:
    for name in list(os.environ):
        if name.startswith("POLYDEV_") and not name.startswith("POLYDEV_TEST_"):
            del os.environ[name]
    # The device's driver needs the cores too, and threads that spin on them starve it.
    torch.set_num_threads(1)
    torch_polydev.polydev.init([spec for spec, _ in BACKENDS.values()])


@pytest.fixture
def full(request: pytest.FixtureRequest) -> bool:
    return bool(request.config.getoption("--full"))


@pytest.fixture(params=BACKENDS)
def backend(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def device(backend: str) -> Iterator[torch.device]:
    """The backend's device, which is the current one during the test."""
    index = list(BACKENDS).index(backend)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLYDEV_DISABLE", BACKENDS[backend][1])
        try:
            torch_polydev.polydev.get_device_properties(index)
        except RuntimeError as error:
            if os.environ.get("POLYDEV_TEST_REQUIRE"):
                raise
            pytest.skip(str(error))
    torch.manual_seed(0)
    torch_polydev.reset_report()
    with torch_polydev.polydev.device(index):
        yield torch.device("polydev", index)

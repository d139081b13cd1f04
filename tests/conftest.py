import os
from pathlib import Path

import pytest

import digits

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["SDL_AUDIODRIVER"] = "dummy"
# Commands and cluster workers that the tests start must find `toys`.
os.environ["PYTHONPATH"] = str(Path(__file__).parent)
# Tests run side by side, so a library's threads would only get in each other's way.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Each of the many processes that they start would otherwise compile the source anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def no_processes(monkeypatch):
    """Play episodes on a thread, whatever `workers` says. A process takes seconds to start."""
    from protoobject_policies.rollouts import pools

    monkeypatch.setattr(pools, "LocalPool", lambda workers: pools.ThreadPool())


@pytest.fixture(scope="session", autouse=True)
def _local_mnist(tmp_path_factory):
    """No test may download."""
    folder = digits.write_idx_folder(tmp_path_factory.mktemp("mnist"))
    os.environ["PROTOOBJECTS_MNIST"] = str(folder)

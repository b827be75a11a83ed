import os

import jax
import matplotlib
import pytest

from jaxreg.engine import plan

matplotlib.use("Agg")
# Compiling is most of the suite's time, and this halves it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture(autouse=True, scope="session")
def shared_programs(tmp_path_factory):
    """The workers of one run compile each program once."""
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR", tmp_path_factory.getbasetemp().parent / "programs")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def accelerator(monkeypatch):
    """Plan as for a GPU, whatever runs the plan."""
    monkeypatch.setattr(plan, "platform", lambda X: "gpu")


@pytest.fixture
def compilations():
    """A list that grows with each program that XLA compiles."""
    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture(autouse=True, scope="module")
def few_programs():
    """Linux limits a process's memory maps, and each compiled kernel takes some."""
    yield
    jax.clear_caches()


@pytest.fixture(autouse=True)
def fewer_programs(request):
    """The slow tests of one module alone would pass that limit."""
    yield
    if request.node.get_closest_marker("slow"):
        jax.clear_caches()

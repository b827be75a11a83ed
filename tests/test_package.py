"""What importing jaxreg does, and what it says about a library that is missing."""

import subprocess
import sys

import pytest
from reference import simulate

import jaxreg

IMPORT = """
import os, sys
import jax

before = dict(jax.config.values), dict(os.environ)
import jaxreg

assert (jax.config.values, os.environ) == before
jax.config.update("jax_num_cpu_devices", 3)  # JAX refuses this once a backend has started.
heavy = {"matplotlib", "narwhals", "optax", "pandas", "polars", "scipy", "sklearn", "tqdm"} & sys.modules.keys()
assert not heavy, heavy
"""


def test_importing_changes_no_setting_starts_no_backend_and_loads_nothing_heavy():
    assert subprocess.run([sys.executable, "-c", IMPORT]).returncode == 0


def test_modules_that_need_an_extra_load_on_first_use(monkeypatch):
    monkeypatch.delitem(vars(jaxreg), "plot", raising=False)
    assert jaxreg.plot is sys.modules["jaxreg.plot"]
    assert not hasattr(jaxreg, "plots")


@pytest.mark.parametrize(
    ("library", "use"),
    [
        ("matplotlib", lambda path: path.plot()),
        ("pandas", lambda path: path.to_frame()),
        ("polars", lambda path: path.to_frame("polars")),
    ],
)
def test_a_missing_library_names_its_install_command(monkeypatch, library, use):
    path = jaxreg.fit_path(*simulate())
    monkeypatch.delitem(sys.modules, "jaxreg.plot", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {library}"):
        use(path)

"""What importing jaxreg does, and what it says about a library that is missing."""

import subprocess
import sys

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
MISSING = """
import sys
import numpy as np
import pytest

sys.modules.update(matplotlib=None, pandas=None, polars=None)
import jaxreg

path = jaxreg.fit_path(np.eye(4, 2), np.arange(4))
for library, use in dict(matplotlib=path.plot, pandas=path.to_frame, polars=lambda: path.to_frame("polars")).items():
    with pytest.raises(ModuleNotFoundError, match=f"pip install {library}"):
        use()
"""


def test_importing_changes_no_setting_starts_no_backend_and_loads_nothing_heavy():
    assert subprocess.run([sys.executable, "-c", IMPORT]).returncode == 0


def test_modules_that_need_an_extra_load_on_first_use(monkeypatch):
    monkeypatch.delitem(vars(jaxreg), "plot", raising=False)
    assert jaxreg.plot is sys.modules["jaxreg.plot"]
    assert not hasattr(jaxreg, "plots")


def test_a_missing_library_names_its_install_command():
    """In a process of its own, since narwhals remembers the libraries that it has found."""
    assert subprocess.run([sys.executable, "-c", MISSING]).returncode == 0

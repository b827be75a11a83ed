"""The code in the docs and the examples runs."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(BLOCK.findall(page.read_text())), names)
    assert "jaxreg" in names


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


def test_quickstart(example):
    assert "bmi" in example("quickstart.py") and Path("lasso.png").exists()


def test_quickstart_on_a_file(example):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(442, 9)), columns=list("abcdefghi"))
    table.assign(a=table.b.where(table.index > 0) + table.a, kind=["u", "v"] * 221).to_csv("own.csv", index=False)
    assert "1 of 442 rows" in example("quickstart.py", "own.csv", "--response", "a")


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


@pytest.mark.slow
def test_tuning_against_a_grid(example):
    grid, tuned = numbers(example("tuning_against_a_grid.py"))
    assert tuned < 1.005 * grid


def test_lasso_layer(example):
    before, after = numbers(example("lasso_layer.py"))
    assert after < before / 4


def test_influential_rows(example):
    predicted, refitted = np.reshape(numbers(example("influential_rows.py"))[1:], (5, 2)).T
    np.testing.assert_allclose(predicted, refitted, rtol=0.15)

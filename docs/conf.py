"""Sphinx's settings. Build the manual with `sphinx-build -W docs build/manual`."""

import tomllib
from pathlib import Path

from sphinx.application import Sphinx

project = "jaxreg"
release = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]["version"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "code"  # Docstrings mark code as Markdown does.
smartquotes = False  # Quoted option values are there to be copied.
highlight_language = "none"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # Most arguments take any kind of array, so their shapes are in the docstrings.
autodoc_preserve_defaults = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False


def without_types(app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]) -> None:
    """Napoleon takes all before a colon in a field's first line for its type."""
    if kind in ("attribute", "property"):
        lines.insert(0, "")


def is_foreign(app: Sphinx, kind: str, name: str, member: object, skip: bool, options: object) -> bool | None:
    """What scikit-learn documents itself, and the docstring that Python gives each field of a named tuple."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return module.startswith("sklearn.") or (member.__doc__ or "").startswith("Alias for field") or None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", without_types, priority=0)
    app.connect("autodoc-skip-member", is_foreign)

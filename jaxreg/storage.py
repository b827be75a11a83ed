"""`save` and `load`.

A file is a NumPy archive. `version` is the format's number, `layout` is JSON that describes the result, and
`0`, `1`, ... are its arrays. Nothing in it is code.
"""

import json
import os
import uuid
import zipfile
import zlib
from collections import namedtuple
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import jax
import numpy as np

from jaxreg._arrays import SAVED, is_traced
from jaxreg._devices import on_host
from jaxreg.families import Family
from jaxreg.penalties import Penalty

VERSION = 1
OWN = "own "
"""It starts the name of a user's class, which no class of jaxreg can then be taken for."""


class _Unmatched(Exception):
    """The file is sound, but the caller's classes are not those that it names."""


def _absent(*arguments: Any) -> NoReturn:
    raise ValueError("a saved model does not hold your own functions: predict with kind='link', or fit it again")


def _described(value: Any, arrays: list[np.ndarray]) -> Any:
    def each(values: Any) -> list[Any]:
        return [_described(own, arrays) for own in values]

    kind = type(value)
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        arrays.append(on_host(value))
        return {"scalar" if isinstance(value, np.generic) else "array": len(arrays) - 1}
    if value is None or isinstance(value, str | int | float):
        return value
    if is_dataclass(value) and ((known := SAVED.get(kind.__name__) is kind) or issubclass(kind, Family | Penalty)):
        name = kind.__name__ if known else OWN + kind.__name__
        return {"class": [name, {f.name: _described(getattr(value, f.name), arrays) for f in fields(value)}]}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {"named": [kind.__name__, value._fields, each(value)]}
    if isinstance(value, dict):
        return {"dict": [each(value), each(value.values())]}
    if isinstance(value, tuple | list):
        return {"tuple" if isinstance(value, tuple) else "list": each(value)}
    if callable(value):
        return {"function": None}
    raise TypeError(f"a file can hold arrays, numbers, text and jaxreg's own results, but not {value!r:.60}")


def _built(layout: Any, archive: Any, classes: dict[str, Any]) -> Any:
    def each(layouts: Any) -> list[Any]:
        return [_built(own, archive, classes) for own in layouts]

    match layout:
        case {"array": number}:
            return archive[str(number)]
        case {"scalar": number}:
            return archive[str(number)][()]
        case {"class": [name, parts]}:
            if name.startswith(OWN):
                if name not in classes or {f.name for f in fields(classes[name])} != set(parts):
                    raise _Unmatched(f"classes=[{name.removeprefix(OWN)}], with the fields {list(parts)}")
            elif name not in SAVED:
                import_module("jaxreg.studies")  # It and the geometry are loaded only when they are used.
            return (SAVED | classes)[name](**dict(zip(parts, each(parts.values()), strict=True)))
        case {"named": [name, names, parts]}:
            return namedtuple(name, names)(*each(parts))
        case {"dict": [keys, values]}:
            return dict(zip(each(keys), each(values), strict=True))
        case {"tuple": parts}:
            return tuple(each(parts))
        case {"list": parts}:
            return each(parts)
        case {"function": _}:
            return _absent
    return layout


def save(result: Any, file: str | os.PathLike[str]) -> None:
    """Write any result, or a list or dict of them, with its names and coding. The file is replaced whole or not at all.

    The functions of a `Loss` are left out, so with an `inverse_link` the loaded model predicts only `kind="link"`.
    """
    if is_traced(result):
        raise TypeError("a traced result has no values yet: save it outside jit, vmap or grad")
    arrays: list[np.ndarray] = []
    layout, target = json.dumps(_described(result, arrays)).encode(), Path(file).resolve()
    contents: dict[str, Any] = dict(version=VERSION, layout=np.frombuffer(layout, np.uint8))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as stream:
            np.savez_compressed(stream, allow_pickle=False, **contents, **{str(i): a for i, a in enumerate(arrays)})
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(file: str | os.PathLike[str], *, classes: Iterable[type] = ()) -> Any:
    """Read what `save` wrote. Its arrays are NumPy's.

    A file has only the name and the fields of your own family or penalty, so list its class in `classes`.
    """
    own = {OWN + kind.__name__: kind for kind in classes}
    with Path(file).open("rb") as stream:
        try:
            archive = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            if (version := int(archive["version"])) <= VERSION:
                return _built(json.loads(archive["layout"].tobytes()), archive, own)
        except _Unmatched as error:
            raise ValueError(f"{file} holds a family or a penalty of your own: pass {error}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{file} is cut short or damaged, or was not written by jaxreg.save: {error}") from error
    raise ValueError(f"{file} has format {version}, and this jaxreg reads up to {VERSION}: upgrade jaxreg")

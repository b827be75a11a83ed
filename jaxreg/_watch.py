"""Learn whether all the fits inside a function converged, however deep in its transforms they are.

A fit leaves a named mark in the traced program. `watching` runs that program again, and collects the marks.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name
from jax.extend import core

MARK = "jaxreg.converged"
CALLS = {"jit", "closed_call", "remat2", "custom_jvp_call", "custom_vjp_call"}


def watched[T](converged: Array, results: T) -> T:
    """`results`, each made to depend on the mark, so that no transform drops that while it keeps one of them."""
    mark = checkpoint_name(converged, MARK)
    return jax.tree.map(lambda a: jnp.where(mark, a, a), results)


def _marked(equation: Any) -> bool:
    if equation.primitive.name == "name":
        return equation.params["name"] == MARK
    return any(_marked(inner) for jaxpr in core.jaxprs_in_params(equation.params) for inner in jaxpr.eqns)


def _scan(equation: Any, values: Sequence[Any]) -> tuple[list[Any], Array]:
    params, inner = equation.params, equation.params["jaxpr"]
    carried = sum(a.aval.ndim == b.ndim for a, b in zip(equation.outvars, inner.out_avals, strict=True))
    fixed = sum(a.aval.ndim == b.ndim for a, b in zip(equation.invars, inner.in_avals, strict=True)) - carried

    def body(carry: list[Any], row: list[Any]) -> Any:
        out, good = _run(params["jaxpr"], *values[:fixed], *carry, *row)
        return out[:carried], (out[carried:], good)

    start, rows = list(values[fixed : fixed + carried]), list(values[fixed + carried :])
    carry, (stacked, good) = lax.scan(body, start, rows, params["length"], params["reverse"])
    return carry + stacked, good.all()


def _while(params: Any, values: Sequence[Any]) -> tuple[list[Any], Array]:
    first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

    def test(carry: list[Any], good: Array) -> Any:
        (going,), also = _run(params["cond_jaxpr"], *values[:first], *carry)
        return carry, good & also, going

    def body(state: Any) -> Any:
        old, good, going = state
        new, also = _run(params["body_jaxpr"], *values[first:second], *old)
        if going.ndim:  # Under an inner `vmap`, each member stops by itself.
            new = [
                jnp.where(going.reshape(going.shape + (1,) * (a.ndim - going.ndim)), a, b)
                for a, b in zip(new, old, strict=True)
            ]
        return test(new, good & also)

    return lax.while_loop(lambda state: state[2].any(), body, test(list(values[second:]), jnp.array(True)))[:2]


def _collect(equation: Any, values: Sequence[Any]) -> tuple[list[Any], Array]:
    match equation.primitive.name:
        case "name":
            return list(values), values[0].all()
        case "scan":
            return _scan(equation, values)
        case "while":
            return _while(equation.params, values)
        case "cond":
            return lax.switch(values[0], [partial(_run, branch) for branch in equation.params["branches"]], *values[1:])
        case name if name in CALLS:
            return _run(equation.params.get("jaxpr") or equation.params["call_jaxpr"], *values)
    raise TypeError(f"a trial cannot fit inside {equation.primitive.name}, where a failure would go unseen")


def _run(jaxpr: Any, *arguments: Any) -> tuple[list[Any], Array]:
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*jaxpr.consts, *arguments], strict=True))
    good = jnp.array(True)

    def read(variables: Sequence[Any]) -> list[Any]:
        return [v.val if isinstance(v, core.Literal) else known[v] for v in variables]

    for equation in jaxpr.eqns:
        if _marked(equation):
            results, also = _collect(equation, read(equation.invars))
            good &= also
        else:
            results = equation.primitive.bind(
                *read(equation.invars), **equation.primitive.get_bind_params(equation.params)
            )
            results = results if equation.primitive.multiple_results else [results]
        known.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars), good


def watching(function: Callable[[Array], Any], argument: Array) -> tuple[Any, Array]:
    """`function(argument)`, and whether every fit in it converged."""
    jaxpr, shapes = jax.make_jaxpr(lambda argument: function(argument), return_shape=True)(argument)
    leaves, good = _run(jaxpr, argument)
    return jax.tree.unflatten(jax.tree.structure(shapes), leaves), good

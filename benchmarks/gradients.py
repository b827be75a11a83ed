"""The cost of a gradient, and what tuning by gradient gains: `python benchmarks/gradients.py [PART ...]`."""

import sys
import tempfile
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import jaxopt
import numpy as np
from contest import HERE, Contestant, install_peers, write_problem
from workloads import simulated

import jaxreg


def seconds(function, *arguments, repeat=7):
    jax.block_until_ready(function(*arguments))
    return min(timeit.repeat(lambda: jax.block_until_ready(function(*arguments)), number=1, repeat=repeat))


def split(p):
    """500 rows to fit, 500 to validate, and a lambda a tenth of the largest."""
    work = simulated(1000, p, 50, 1e-2, None, 0)
    return [jnp.asarray(a) for a in (work.X[:500], work.y[:500], work.X[500:], work.y[500:])], work.lambdas[0] / 10


def validation_error(lam, factors, X, y, X_new, y_new, tol=None):
    fit = jaxreg.fit(X, y, lam, penalty=jaxreg.L1(factors), intercept=False, standardize=False, tol=tol, progress=False)
    return jnp.mean((fit.predict(X_new) - y_new) ** 2)


def cost():
    data, lam = split(10_000)
    arguments = lam, jnp.ones(10_000), *data
    value = seconds(jax.jit(validation_error), *arguments)
    for name, place in {"lambda": 0, "10,000 factors": 1}.items():
        both = seconds(jax.jit(jax.value_and_grad(validation_error, place)), *arguments)
        print(
            f"500 x 10000: the value takes {value:.3g} s, and {both / value:.2f} times that with its gradient in {name}"
        )


def peer():
    """Beside jaxopt's proximal gradient, with the fewest steps that give the gradient to 1e-5."""
    data, lam = split(5000)
    size = float(500 / jnp.linalg.norm(data[0], 2) ** 2)

    def by_jaxopt(lam, X, y, X_new, y_new, steps, implicit):
        solver = jaxopt.ProximalGradient(
            lambda b, X, y: jnp.mean((X @ b - y) ** 2) / 2,
            jaxopt.prox.prox_lasso,
            stepsize=size,
            maxiter=steps,
            tol=0,
            implicit_diff=implicit,
            implicit_diff_solve=partial(jaxopt.linear_solve.solve_normal_cg, tol=1e-8),
        )
        return jnp.mean((X_new @ solver.run(jnp.zeros(5000), lam, X, y).params - y_new) ** 2)

    ours = jax.jit(jax.value_and_grad(validation_error))
    theirs = jax.jit(jax.value_and_grad(by_jaxopt), static_argnums=(5, 6))
    up, down = (validation_error(lam * (1 + h), None, *data, tol=1e-14) for h in (1e-5, -1e-5))
    exact = (up - down) / (2e-5 * lam)
    error, fast = abs(ours(lam, None, *data)[1] / exact - 1), seconds(ours, lam, None, *data)
    print(f"500 x 5000: jaxreg takes {fast:.3g} s (error {error:.0e})")
    for name, implicit in {"implicit": True, "unrolled": False}.items():
        for steps in (250, 500, 1000, 2000, 4000):
            if (error := abs(theirs(lam, *data, steps, implicit)[1] / exact - 1)) < 1e-5:
                break
        slow = seconds(theirs, lam, *data, steps, implicit, repeat=1)
        print(f"jaxopt, {name}, {steps} steps: {slow:.3g} s (error {error:.0e}), {slow / fast:.0f} times as long")


def grid():
    """The peer's time for a grid is that of its ten cross-validations, at a default tolerance that flatters it."""
    install_peers(prefix := HERE.parent / ".peers")
    work, folds = simulated(300, 2000, 30, 1e-2, None, 0, rho=0.9), np.arange(300) % 10
    lowest, totals = np.inf, dict(adelie=0.0, glmnet=0.0)
    for ratio in np.linspace(0.1, 1, 10):
        line = replace(work, l1_ratio=ratio)
        cv = jaxreg.cross_validate(
            line.X, line.y, penalty=jaxreg.ElasticNet(ratio), lambdas=line.lambdas, folds=folds, progress=False
        )
        lowest = min(lowest, cv.mean.min())
        for name in totals:
            with tempfile.TemporaryDirectory() as folder:
                write_problem(line, Path(folder))
                with Contestant(name, line, Path(folder), prefix) as peer:
                    peer.once("default", "path", 60)  # That pays for its imports.
                    totals[name] += peer.once("default", "cv", 250).seconds

    def run():
        return jaxreg.tune(work.X, work.y, over=("lam", "l1_ratio"), folds=folds, progress=False)

    name, tuned = min(totals, key=totals.get), run()
    print(f"300 x 2000: CV error {tuned.score / lowest - 1:+.2%} beside the grid's, in {len(tuned.history.lam)} steps")
    print(f"and {timeit.timeit(run, number=1):.3g} s. The grid takes {name} {totals[name]:.3g} s at its defaults.")


def factors():
    """Excess test error, over 20 draws, with tuned factors and with the best single lambda."""
    designs = {
        "50 groups of 4, of differing relevance": (
            jaxreg.GroupLasso(np.arange(200) // 4),
            np.repeat(0.7 ** np.arange(50), 4),
        ),
        "2000 columns, 10 of them relevant": (jaxreg.L1(), np.arange(2000) < 10),
    }
    for title, (penalty, scale) in designs.items():
        errors = []
        for draw in range(20):
            rng = np.random.default_rng(draw)
            X, truth = rng.normal(size=(300, len(scale))), scale * rng.normal(size=len(scale))
            y = X @ truth + np.linalg.norm(truth) / 3**0.5 * rng.normal(size=300)
            options = dict(penalty=penalty, folds=5, progress=False)
            fits = [jaxreg.cross_validate(X, y, **options).best]
            fits += [
                jaxreg.tune(X, y, over=("lam", "factors"), guard=g, max_steps=40, **options).best for g in (None, 0)
            ]
            errors.append([(np.sum((fit.coef - truth) ** 2) + fit.intercept**2) / np.sum(truth**2) for fit in fits])
        print(title, "- one lambda {:.4f}, tuned factors {:.4f}, without the guard {:.4f}".format(*np.mean(errors, 0)))


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    parts = dict(cost=cost, peer=peer, grid=grid, factors=factors)
    for name in sys.argv[1:] or parts:
        parts[name]()

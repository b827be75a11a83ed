"""Tune lambda and l1_ratio by gradient, and draw the descent on the surface that a grid search sees."""

import matplotlib.pyplot as plt
import numpy as np

import jaxreg

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 8)).repeat(10, 1) + 0.7 * rng.normal(size=(120, 80))  # Eight clusters of ten columns.
y = X[:, :20].mean(1) + rng.normal(size=120)

ratios, lambdas = np.geomspace(0.01, 1, 10), np.geomspace(10, 0.01, 100)
surface = np.array([jaxreg.cross_validate(X, y, penalty=jaxreg.ElasticNet(r), lambdas=lambdas).mean for r in ratios])
tuned = jaxreg.tune(X, y, over=("lam", "l1_ratio"))
print(f"CV error: {surface.min():.4f} on a grid of {surface.size}, {tuned.score:.4f} in {len(tuned.history.lam)} steps")

figure, ax = plt.subplots(layout="constrained")
levels = np.linspace(1, 1.25, 26) * surface.min()
figure.colorbar(ax.contourf(lambdas, ratios, surface, levels, extend="both", cmap="Blues_r"), label="CV error")
ax.plot(tuned.history.lam, tuned.history.l1_ratio, ".-", color="tab:orange", label="descent")
ax.plot(tuned.best.lam, tuned.penalty.l1_ratio, "*", color="tab:red", markersize=14, label="best")
ax.set(xscale="log", yscale="log", xlabel="lambda", ylabel="l1_ratio")
ax.legend()
figure.savefig("tuning.png")

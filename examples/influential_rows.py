"""Find the rows that move a coefficient most, from one gradient in the row weights."""

import jax
import numpy as np
from sklearn.datasets import load_diabetes

import jaxreg

X, y = load_diabetes(return_X_y=True, scaled=False)  # Efron, Hastie, Johnstone and Tibshirani (2004)


def bmi_effect(weights):
    return jaxreg.fit(X, y, 2.0, weights=weights).coef[2]


ones = np.ones(len(y))
slopes = np.asarray(jax.grad(bmi_effect)(ones))
print(f"The coefficient of bmi is {bmi_effect(ones):.3f}.\n row  predicted change  change on refitting without it")
for row in np.argsort(-abs(slopes))[:5]:
    print(f"{row:4} {-slopes[row]:17.3f} {bmi_effect(np.arange(len(y)) != row) - bmi_effect(ones):31.3f}")

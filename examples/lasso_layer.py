"""Train a feature map end to end through a lasso, which is refitted exactly at every step."""

import jax
import jax.numpy as jnp
import optax

import jaxreg

keys = jax.random.split(jax.random.key(0), 3)
X = jax.random.normal(keys[0], (1200, 8))
y = jnp.sin(2 * X[:, 0] - X[:, 1]) + jnp.abs(X[:, 2]) + 0.1 * jax.random.normal(keys[1], (1200,))
train, validation, test = slice(400), slice(400, 800), slice(800, None)


def error(parameters, rows):
    features = jnp.tanh(X @ parameters["weights"] + parameters["bias"])
    fit = jaxreg.fit(features[train], y[train], jnp.exp(parameters["log_lam"]))
    return jnp.mean((fit.predict(features[rows]) - y[rows]) ** 2)


@jax.jit
def step(parameters, state):
    updates, state = optimizer.update(jax.grad(error)(parameters, validation), state)
    return optax.apply_updates(parameters, updates), state


parameters = dict(
    weights=0.3 * jax.random.normal(keys[2], (8, 20)), bias=jnp.linspace(-1, 1, 20), log_lam=jnp.float32(-5)
)
optimizer = optax.adam(0.03)
state, before = optimizer.init(parameters), error(parameters, test)
for _ in range(150):
    parameters, state = step(parameters, state)
print(f"Test error: {before:.3f} with random features, {error(parameters, test):.3f} with learned ones")

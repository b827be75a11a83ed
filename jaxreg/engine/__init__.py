"""Pure JAX: the path driver, the working set, the solvers and the certificate."""

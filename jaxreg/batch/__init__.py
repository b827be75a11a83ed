"""Many fits at once: batches of data, and simulation studies."""

from jaxreg.batch.chunks import batched
from jaxreg.batch.trials import MonteCarlo, monte_carlo

__all__ = ["MonteCarlo", "batched", "monte_carlo"]

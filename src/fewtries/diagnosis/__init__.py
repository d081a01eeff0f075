"""Whether a model can be trusted, and why a run went as it did."""

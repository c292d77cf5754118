"""Measuring: splits, metrics, simulated marketplaces, the two studies and the privacy audit."""

"""Noise, its calibration, and the ledgers that keep it from being spent twice."""

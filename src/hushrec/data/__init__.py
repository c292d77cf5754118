"""Ratings, scales, catalogues, and the files they come in."""

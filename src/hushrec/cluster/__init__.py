"""Ratings and matrices spread over a Dask cluster. No model's logic is here: it only moves data and runs work.

Every task is a pure function of the input files and its arguments, so Dask can redo what a lost worker held.
"""

from hushrec.errors import require_extra

require_extra("cluster", "distributed")

"""The seller: from private ratings to figures per item."""

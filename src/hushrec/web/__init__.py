"""The marketplace service, the shopper script, and the seller's local page."""

"""The marketplace: training on its own ratings and on publications, and answering."""

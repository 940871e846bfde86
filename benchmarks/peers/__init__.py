"""Each peer's side of the work. A module here is imported only if its peer is installed."""

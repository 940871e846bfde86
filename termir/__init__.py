"""termir."""

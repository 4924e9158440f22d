"""From a fitted state to tests and intervals."""

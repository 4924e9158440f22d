"""From whatever a user holds to batches of columns, and from a formula to a design."""

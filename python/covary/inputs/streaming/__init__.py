"""Sources that are read in batches: their readers, the passes over them, and the tables that stand in for them."""

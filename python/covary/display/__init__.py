"""Numbers, tables and frames for people. Nothing here knows a model."""

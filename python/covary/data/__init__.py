"""Columns and tables in memory, from any library."""

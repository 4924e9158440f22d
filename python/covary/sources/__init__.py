"""Rows that are read in batches: from files, queries, iterators and Dask."""

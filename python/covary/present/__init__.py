"""Sentences, plots and the page."""

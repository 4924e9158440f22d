"""An entry point and its result per file."""

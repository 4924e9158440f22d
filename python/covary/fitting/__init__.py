"""From a call's arguments to the rows that the core reduces."""

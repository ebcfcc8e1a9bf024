"""The workflow for tables that are read in pieces. `passes` is the way in."""

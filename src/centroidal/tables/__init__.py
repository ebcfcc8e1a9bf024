"""From a table to explained clusters."""

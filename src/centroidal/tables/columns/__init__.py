"""From a table's columns to the features that are clustered. `prepare` is the way in."""

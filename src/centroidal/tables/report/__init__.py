"""The one-file HTML report on a clustered table."""

"""The compiled loops over rows, and the structs that they take."""

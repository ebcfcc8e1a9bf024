"""Tables back to files, with each row's cluster."""

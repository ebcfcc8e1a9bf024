"""From a table to explained clusters (`fit`), and from a saved model to labels (`model`)."""

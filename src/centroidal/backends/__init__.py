"""Where the rows are and what computes on them: the only place that picks a back end."""

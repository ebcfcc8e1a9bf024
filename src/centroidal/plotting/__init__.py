"""Figures, colours and two-dimensional views, for the report, the lesson and the choice of k."""

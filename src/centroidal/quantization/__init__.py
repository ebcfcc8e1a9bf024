"""Colour quantisation: an image with few colours, chosen by k-means."""

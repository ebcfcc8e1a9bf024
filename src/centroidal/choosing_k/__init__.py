"""How many clusters there are. `choice` is the way in."""

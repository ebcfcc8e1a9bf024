"""The lesson: runs of the real engine, recorded step by step, and replayed as a page or an animation."""

"""A Dask array as a shard."""

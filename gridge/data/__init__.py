"""Tables, groups, chunks and Dask partitions, normalised to one representation."""

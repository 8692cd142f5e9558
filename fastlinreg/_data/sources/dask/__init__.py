"""Dask arrays and DataFrames as a Source. Only this package imports Dask."""

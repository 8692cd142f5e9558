"""Files as a Source. Only this package imports Polars."""

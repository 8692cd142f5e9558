"""The algorithms: checked data in, a result record out."""

"""One argument as numeric columns, without a copy."""

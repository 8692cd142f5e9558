"""From what the user passed to blocks of rows."""

"""Sizes past which input is refused, since it is far likelier a mistake than a model."""

MAX_FILE_COLUMNS = 50_000
MAX_LEVELS = 10_000  # of one categorical column
MAX_EXPANDED_FEATURES = 20_000  # dummies, or monomials
MAX_ARCHIVE_MEMBERS = 10_000
MAX_EXPANSION = 200  # of the members of an archive that have to be copied to be read, together

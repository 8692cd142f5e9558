"""One argument as numeric columns, without a copy."""

from .arrays import (
    EXACT_INTEGERS,
    LONG_INTEGERS,
    Columns,
    Deferred,
    NotNumericError,
    Part,
    as_floats,
    from_array,
    from_integers,
    from_sparse,
    has_long_integers,
    is_dask,
    is_sparse,
    place,
)
from .dataframes import (
    column_labels,
    column_names,
    from_table,
    library_of,
    numeric_columns,
    open_table,
    sparse_table,
    stored_index,
    stored_types,
    text_kind,
)
from .indexes import UNNAMED_INDEX, index_of, recorded_index, warn_if_misaligned, warn_of_misalignment
from .levels import (
    MISSING,
    UNSEEN,
    WHOLE_NUMBER,
    Factorized,
    are_numbers,
    exactly,
    factorize,
    level_of,
    like_identifiers,
    mostly_numbers,
    named_levels,
    plain_number,
    respelled,
    sorted_levels,
    stray_words,
)
from .limits import MAX_EXPANDED_FEATURES, MAX_FILE_COLUMNS, MAX_LEVELS
from .names import by_feature, index_names, pick, positions

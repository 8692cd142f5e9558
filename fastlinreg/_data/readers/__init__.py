"""One fit's passes over its rows."""

from .copying import CopyingReader
from .expanded import ExpandedReader, trial_features
from .occupied import occupied
from .passes import Fingerprint, Need, NoRowsError, Order, Passes
from .reader import ArrayReader, CheckedReader, MappedReader, Reader, SumsReader, reduce_pieces
from .stream import StreamReader, prefetched
from .without import without_row

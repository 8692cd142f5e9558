"""What the columns of some rows are."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..._base import listed
from ..._stored import stored
from ..columns.names import positions
from .pipeline import FeaturePipeline

# The machine epsilon of the features' stored type, or of each one's. It is 0 for any that is no coarser than float64.
Precision: TypeAlias = float | tuple[float, ...]


@stored
class Schema(NamedTuple):
    """It is the same for every block of a Source."""

    n_features: int
    n_targets: int
    feature_names: tuple[str, ...] | None
    y_is_vector: bool
    target_names: tuple[str, ...] | range  # names, or else positions
    pipeline: FeaturePipeline | None = None  # None if the features are the raw columns
    precision: Precision = 0.0

    @property
    def inputs(self) -> FeaturePipeline:
        return self.pipeline or FeaturePipeline(self.n_features, self.feature_names)

    @property
    def n_columns(self) -> int:
        return self.n_features + self.n_targets

    @property
    def coef_shape(self) -> tuple[int, ...]:
        return (self.n_features,) if self.y_is_vector else (self.n_targets, self.n_features)

    def precision_at(self, features: Sequence[int]) -> Precision:
        return tuple(self.precision[j] for j in features) if isinstance(self.precision, tuple) else self.precision

    def align(self, other: "Schema", subject: str) -> tuple[list[int] | None, list[int] | None]:
        """Where this schema's features and targets are among another's. None means in the same places."""
        features = _reordering(self.feature_names, other.feature_names, subject)
        # A lone target cannot be mixed up with another, whatever its name.
        targets = _reordering(self.target_names, other.target_names, subject) if self.n_targets > 1 else None
        if (self.n_features, self.n_targets) != (other.n_features, other.n_targets):
            raise ValueError(
                f"{subject} differ in width: {self.n_features} features and {self.n_targets} targets "
                f"against {other.n_features} and {other.n_targets}."
            )
        return features, targets


def _reordering(ours: Sequence[object] | None, theirs: Sequence[object] | None, subject: str) -> list[int] | None:
    if not (isinstance(ours, tuple) and isinstance(theirs, tuple)) or ours == theirs:
        return None
    if unshared := sorted(set(ours) ^ set(theirs)):
        raise ValueError(f"{subject} have different columns: only one has {listed(unshared)}.")
    return positions(subject, theirs, ours)

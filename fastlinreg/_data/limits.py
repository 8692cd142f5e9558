"""Sizes past which input is refused, since it is far likelier a mistake than a model."""

MAX_EXPANDED_FEATURES = 20_000

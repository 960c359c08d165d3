"""Columns of what is known about each photo."""

from collections.abc import Sequence

from greenfly.core.errors import GreenflyError
from greenfly.core.sample import Sample


def column_values(samples: Sequence[Sample], column: str) -> list[str]:
    """Each photo's value, empty where it has none."""
    columns = {name for sample in samples for name in sample.metadata}
    if column not in columns:
        raise GreenflyError(
            f"These photos have no column {column!r}, only: {', '.join(sorted(columns)) or 'none'}. "
            "Add it to a metadata.csv beside them."
        )
    return [sample.metadata.get(column, "") for sample in samples]

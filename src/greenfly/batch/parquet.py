"""Tables as Parquet, written and read a part at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from greenfly.core.extras import require_extra
from greenfly.io.files import cannot_write
from greenfly.io.tables import Cell
from greenfly.io.text import plain_text

_ROWS_PER_GROUP = 50_000
_TYPES = {str: "string", int: "int64", float: "float64"}


class ParquetFile:
    """It gets its name when it is closed, since a Parquet file that was cut short cannot be read."""

    def __init__(self, path: Path, columns: Mapping[str, type]) -> None:
        require_extra("parquet", "Parquet")
        import pyarrow.parquet

        self._path, self._partial = path, path.with_name(f".{path.name}.partial")
        self._schema = pyarrow.schema([(name, _TYPES[kind]) for name, kind in columns.items()])
        self._writer, self._rows = pyarrow.parquet.ParquetWriter(self._partial, self._schema), list[Sequence[Cell]]()

    def append(self, rows: Iterable[Sequence[Cell]]) -> None:
        self._rows += ([plain_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        if len(self._rows) >= _ROWS_PER_GROUP:
            self._flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._flush()
        self._writer.close()
        self._partial.replace(self._path)

    def _flush(self) -> None:
        import pyarrow

        rows, self._rows = self._rows, []
        try:
            if rows:
                self._writer.write_table(pyarrow.table(list(zip(*rows, strict=True)), schema=self._schema))
        except OSError as error:
            raise cannot_write(self._path, error) from error


def parquet_rows(path: Path, columns: list[str]) -> Iterator[tuple[Any, ...]]:
    require_extra("parquet", "Parquet")
    import pyarrow.parquet

    for batch in pyarrow.parquet.ParquetFile(path).iter_batches(columns=columns):
        yield from zip(*(batch.column(name).to_pylist() for name in columns), strict=True)

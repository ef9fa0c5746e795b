"""A Parquet file, read only once it is known to be of a fair size in memory."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from laddernas.graphs import limits


def read(path: Path) -> pa.Table:
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
    columns = [file.schema.column(at) for at in range(len(file.schema))]
    cells = sum(
        group.column(at).num_values * max(column.length, 1)
        for group in groups
        for at, column in enumerate(columns)
    )
    unpacked = max(cells, sum(group.total_byte_size for group in groups))
    limits.check_unpacked(path.name, path.stat().st_size, unpacked)
    # A text that many rows share is stored once, but read once for each.
    shared = [
        column.path
        for at, column in enumerate(columns)
        if column.physical_type == "BYTE_ARRAY"
        and any(group.column(at).has_dictionary_page for group in groups)
    ]
    if shared:
        coded = parquet.ParquetFile(path, read_dictionary=shared)
        for batch in coded.iter_batches(1 << 20, columns=shared):
            unpacked += sum(map(_text_bytes, batch.columns))
            limits.check_unpacked(path.name, path.stat().st_size, unpacked)
    return file.read()


def _text_bytes(cells: Any) -> int:
    if isinstance(cells, pa.DictionaryArray):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_text_bytes, cells.flatten()))
    return _text_bytes(cells.values) if pa.types.is_nested(cells.type) else 0

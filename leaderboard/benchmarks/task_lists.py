"""Find the task ids of a benchmark whose tasks are graded elsewhere."""

from pathlib import Path

from fullpass_formats.benchmarks.benchmark_folder import read_task_ids
from fullpass_formats.importers.task_lists import id_header, ids_in_data_file, ids_in_rows
from fullpass_formats.problems import InvalidInput


def ids_in_file(path: Path) -> list[str]:
    """From Parquet, JSON, JSON Lines, CSV or xlsx, or from a text file with an id on each line."""
    if not path.is_file():
        raise InvalidInput.because("not_found", "There is no such file. Check the path.", str(path))
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    return _parquet_ids(path) if is_parquet else ids_in_data_file(path) or read_task_ids(path)


def _parquet_ids(path: Path) -> list[str]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        message = "Reading Parquet needs pyarrow. Run `pip install pyarrow`, or give JSON Lines."
        raise InvalidInput.because("invalid_parquet", message, path.name) from None
    try:
        with parquet.ParquetFile(path) as file:
            header = id_header(file.schema_arrow.names, path.name)
            wanted = [name for name in file.schema_arrow.names if name in (header, "language")]
            rows = file.read(columns=wanted).to_pylist()
    except (ArrowException, OSError) as error:
        message = "This Parquet file is damaged. Download it again."
        raise InvalidInput.because("invalid_parquet", message, path.name) from error
    return ids_in_rows(rows, path.name)

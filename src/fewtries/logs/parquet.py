"""Parquet files, and the folders of them that are LeRobot's data sets."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from fewtries.core import InputError, extra
from fewtries.logs.bags import LONGEST
from fewtries.logs.source import check_cells
from fewtries.logs.table import Table

INFO = "meta/info.json"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq") or (path / INFO).is_file()


def read_parquet(path: Path) -> Table:
    """A list q gives the columns q[0], q[1] and so on, and q.elbow where LeRobot names an entry."""
    arrow, datasets = extra("pyarrow", "parquet"), extra("pyarrow.dataset", "parquet")
    files = sorted(path.glob("data/*/*.parquet")) if (path / INFO).is_file() else path
    if not files:
        raise InputError("This data set has no Parquet files under data/. Download those too.")
    try:
        dataset = datasets.dataset(files, format="parquet")
        kept = [f.name for f in dataset.schema if "binary" not in str(f.type)]  # not images
        first = dataset.head(1, columns=kept, batch_size=1).flatten()
        widths = [len(c[0]) if _is_list(c) and len(c) and c[0].is_valid else 1 for c in first]
        check_cells(dataset.count_rows() * sum(widths))
        table = dataset.to_table(columns=kept).flatten()
    except arrow.ArrowException as error:
        raise InputError(f"The file cannot be read ({error}). Save it again.") from None
    labels, columns = _labels(path), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not _is_list(column):
            columns[name] = column.to_pandas()
            continue
        entries = _entries(column)
        columns |= {f"{name}[{i}]": entry for i, entry in enumerate(entries)}
        if len(labels.get(name, [])) == len(entries):
            columns |= {f"{name}.{n}": e for n, e in zip(labels[name], entries, strict=True)}
    return Table(list(columns), pd.DataFrame(columns, copy=False))


def _is_list(column: Any) -> bool:
    return "list<" in str(column.type)


def _entries(column: Any) -> list[pd.Series]:
    """A column for each place in the lists. A row whose list has another length is lost."""
    compute = extra("pyarrow.compute", "parquet")
    lengths = compute.list_value_length(column)
    usual = next(iter(compute.mode(lengths).to_pylist()), {"mode": 0})["mode"]
    whole = compute.equal(lengths, usual).fill_null(False)
    values = compute.list_flatten(column.filter(whole)).to_numpy()
    if not 0 < usual <= LONGEST or values.dtype.kind not in "biuf":
        return []
    frame = pd.DataFrame(values.reshape(-1, usual), whole.to_numpy().nonzero()[0])
    return [entry for _, entry in frame.reindex(range(len(column))).items()]


def _labels(path: Path) -> dict[str, list[str]]:
    """The names of the lists' entries, from the data set that is at `path` or holds that file."""
    folders = [path, *path.resolve().parents[2:3]]
    if not (info := next((f / INFO for f in folders if (f / INFO).is_file()), None)):
        return {}
    try:
        features = json.loads(info.read_bytes()).get("features", {})
        names = {key: feature.get("names") or [] for key, feature in features.items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f"{INFO} cannot be read ({error}). Download it again.") from None
    # Some data sets group them, as in {"motors": [...]}, and some map each to its place.
    return {
        key: [n for k, v in some.items() for n in (v if isinstance(v, list) else [k])]
        if isinstance(some, dict)
        else some
        for key, some in names.items()
    }

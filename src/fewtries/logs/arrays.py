"""Tables in NumPy's and MATLAB's files."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from fewtries.core import InputError
from fewtries.logs.names import is_time
from fewtries.logs.source import check_cells
from fewtries.logs.table import Table


def read_arrays(path: Path) -> Table:
    """NumPy's .npz, or MATLAB's .mat. A matrix q gives the columns q[0], q[1] and so on."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        if path.suffix.lower() == ".mat":
            arrays = _flattened(loadmat(path, simplify_cells=True))
        else:
            with np.load(path, allow_pickle=False) as stored:
                arrays = _flattened(dict(stored))
    except NotImplementedError:
        raise InputError(
            "This is a MATLAB 7.3 file. Save it again with save(..., '-v7')."
        ) from None
    except (ValueError, TypeError, EOFError, IndexError, BadZipFile, MatReadError) as error:
        raise InputError(f"The file cannot be read ({error}). Save plain numeric arrays.") from None
    check_cells(sum(array.size for array in arrays.values()))
    rows = next((array.size for name, array in arrays.items() if is_time(name)), None)
    rows = rows or max((max(array.shape) for array in arrays.values()), default=0)
    columns = {}
    for name, array in arrays.items():
        array = array if len(array) in (rows, rows - 1) else array.T
        if len(array) in (rows, rows - 1):  # There may be no action after the last state.
            parts = (
                {f"{name}[{i}]": part for i, part in enumerate(array.T)}
                if array.ndim > 1
                else {name: array}
            )
            columns |= {key: pd.Series(part) for key, part in parts.items()}
    return Table(list(columns), pd.DataFrame(columns))


def _flattened(contents: dict) -> dict[str, np.ndarray]:
    """The vectors and matrices of numbers, by name. A struct's fields keep their own names if it is
    the only variable."""
    contents = {name: value for name, value in contents.items() if not name.startswith("__")}
    arrays = {}
    for name, value in contents.items():
        if isinstance(value, dict):
            prefix = f"{name}." * (len(contents) > 1)
            arrays |= {prefix + key: array for key, array in _flattened(value).items()}
        elif (
            isinstance(value, np.ndarray)
            and value.dtype.kind in "biufmM"
            and value.squeeze().ndim in (1, 2)
        ):
            # pandas takes only this machine's order of bytes.
            arrays[name] = value.squeeze().astype(value.dtype.newbyteorder("="), copy=False)
    return arrays

"""The cells of a table as text, the same on the screen, on the clipboard and in a report."""

import pandas as pd

from ..sheets.spreadsheet import inert

_MOST_DECIMALS = 6


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text. The numbers of a column have equally many decimals, and what is missing is empty."""
    return pd.concat([_column_text(column) for _, column in frame.items()], axis=1) if frame.size else frame


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]


def _column_text(column: pd.Series) -> pd.Series:
    style = "{}"
    if pd.api.types.is_float_dtype(column):
        known = column.dropna()
        decimals = next((n for n in range(_MOST_DECIMALS) if (known.round(n) == known).all()), _MOST_DECIMALS)
        style = f"{{:z.{decimals}f}}"
        if decimals > 3 and all(float(f"{value:.3g}") == value for value in known):  # such as p-values
            style = "{:zg}"
    return column.astype(object).map(lambda value: "" if pd.isna(value) else style.format(value))


def clipboard_text(frame: pd.DataFrame) -> str:
    """Tab-separated text, with the header, that pastes into a spreadsheet with no cell becoming a formula."""

    def safe(value: object) -> object:
        # A tab or a line break would start a cell of its own.
        return inert(" ".join(value.split())) if isinstance(value, str) else value

    return frame.map(safe).rename(columns=safe).to_csv(sep="\t", index=False, lineterminator="\n")

"""An analysis as tables."""

from .analysis import Analysis
from .settings import SymptomSettings
from .tables.accuracy import accuracy_tables
from .tables.clinical import clinical_tables
from .tables.selection import selection_tables
from .tables.shortlist import shortlist_tables
from .tables.table import ResultTable

__all__ = ["ResultTable", "result_tables", "table_keys"]


def result_tables(analysis: Analysis) -> dict[str, ResultTable]:
    """Every table that the analysis has so far, by the name of its exported file.

    Parameters
    ----------
    analysis
        From `analyse`.

    Examples
    --------
    >>> import pandas as pd
    >>> from napari_histolex.symptoms import SymptomTable, analyse
    >>> frame = pd.DataFrame({"id": range(30), "stage": ["I", "II"] * 15, "cough": [1, 1] + [0, 1] * 14})
    >>> tables = result_tables(analyse(SymptomTable.from_frame(frame).data(), n_runs=2, compare=False))
    >>> tables["shortlist"].frame["question"].tolist()
    ['cough']
    """
    topics = shortlist_tables, accuracy_tables, clinical_tables, selection_tables
    return {table.key: table for topic in topics for table in topic(analysis)}


def table_keys(settings: SymptomSettings) -> list[str]:
    """The keys of the tables that a finished analysis with these settings can have."""
    topics = {
        "shortlist questions model lengths validation theta": True,
        "diagnostics confusion calibration odds_ratios adjusted_odds_ratios": True,
        "features groups pairs turned_down bases bases_by_class ranks patients symptoms rare substages": True,
        "comparison rankings": settings.compare,
        "test": settings.test_share,
        "paper_protocol": settings.preset == "paper",
    }
    return [key for keys, wanted in topics.items() if wanted for key in keys.split()]

"""Tables for a terminal, a paper or a spreadsheet, in which a user's text stays text."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple


class Form(StrEnum):
    """How a table is written."""

    TEXT = "text"
    MARKDOWN = "markdown"
    CSV = "csv"
    JSON = "json"


class Span(NamedTuple):
    """An interval, in a table for people."""

    low: float
    high: float


def escaped(text: str, form: Form) -> str:
    """Return text that a terminal, a Markdown reader or a spreadsheet shows, and does not obey."""
    text = "".join(x if x.isprintable() else x.encode("unicode_escape").decode() for x in text)
    if form == Form.MARKDOWN:
        return re.sub(r"[\\`*_\[\]<>|~$&#!@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", text)
    return f"'{text}" if form == Form.CSV and text.lstrip().startswith(tuple("=+-@")) else text


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], form: Form) -> str:
    """Return rows of text, numbers and `Span`s in any form but JSON."""
    rows = [*rows]
    cells = [[_cell(value, form) for value in row] for row in rows]
    if form == Form.CSV:
        file = io.StringIO()
        csv.writer(file, lineterminator="\n").writerows([header, *cells])
        return file.getvalue().removesuffix("\n")
    from tabulate import tabulate  # Here, since the command line needs `Form` at its start.

    sides = ["left" if isinstance(value, str) else "right" for value in rows[0]]
    style = "pipe" if form == Form.MARKDOWN else "simple"
    return tabulate(cells, header, style, disable_numparse=True, colalign=sides)


def _cell(value: Any, form: Form) -> str:
    if isinstance(value, str):
        return escaped(value, form)
    if isinstance(value, Span):
        return "" if math.isnan(value.low) else " to ".join(_cell(end, form) for end in value)
    if math.isnan(value):
        return ""
    if form == Form.CSV or isinstance(value, int):
        return str(value)
    return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3g}"


def as_json(data: Any) -> str:
    """Return strict JSON, with null for NaN."""
    return json.dumps(json.loads(json.dumps(data), parse_constant=lambda _: None))

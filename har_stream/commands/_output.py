"""The `--output` flag. `har_stream.report.text.PredictionWriter` takes its value."""

from enum import StrEnum
from typing import Annotated

import typer


class Output(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


OutputFlag = Annotated[
    Output, typer.Option(help="A timeline to read, or one line per prediction for programs.")
]

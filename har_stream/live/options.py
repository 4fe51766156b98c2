"""How to open a live source. It imports nothing heavy, so that `--help` stays quick."""

from pathlib import Path
from typing import Literal, NamedTuple

from har_stream.formats.options import ReadOptions


class SourceOptions(NamedTuple):
    model: str | None = None
    upright: str | None = None
    baud: int = 115200
    reading: ReadOptions = ReadOptions()
    view: bool = False
    port: int | None = None
    host: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    platform: Literal["android", "ios", "standardised"] | None = None

"""What the accuracy and speed scripts share."""

import argparse
import os
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path

from har_stream.commands._takes import read_takes
from har_stream.evaluation.experiment import HAPT_TEST_PEOPLE
from har_stream.formats.options import ReadOptions
from har_stream.models.model import Model
from har_stream.models.takes import Take
from har_stream.models.training import Training, held_out_models


def arguments(description: str | None, parts: Iterable[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    data = os.environ.get("HAR_STREAM_DATA", "data")
    parser.add_argument("data", nargs="?", type=Path, default=data, help="the folder of data sets")
    if parts := list(parts):
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    return parser.parse_args()


def takes_of(data: Path, name: str) -> list[Take]:
    return read_takes([data / f"{name}.zip"], ReadOptions())


def split(hapt: Sequence[Take]) -> tuple[list[Take], list[Take]]:
    """HAPT's official training and test people."""
    tested = [take for take in hapt if take.person in HAPT_TEST_PEOPLE]
    return [take for take in hapt if take.person not in HAPT_TEST_PEOPLE], tested


def without_test_people(hapt: Sequence[Take], seed: int = 0) -> Model:
    return next(held_out_models(hapt, [HAPT_TEST_PEOPLE], Training(seed=seed), lambda: None))


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    return names[0].split(":")[1].strip() if names else platform.processor()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, each row printed as soon as it is known."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

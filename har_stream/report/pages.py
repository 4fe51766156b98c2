"""The HTML reports. Each is one file that loads nothing and runs no script."""

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from har_stream.errors import InputError
from har_stream.files import write_atomically
from har_stream.formats.quality import Quality
from har_stream.records import Span
from har_stream.report import charts
from har_stream.report.bouts import Bout, Total, clock_text
from har_stream.report.colours import colour
from har_stream.report.trace import Trace

if TYPE_CHECKING:
    from har_stream.evaluation.scores import Evaluation

MAX_LISTED_BOUTS = 2000


class Replayed(NamedTuple):
    """What the report shows of one recording."""

    name: str
    quality: Quality
    trace: Trace
    bouts: list[Bout]
    totals: list[Total]
    labels: list[Span]


def check_report_path(path: Path) -> None:
    """Refuse a path that has no folder, or that would replace another kind of file."""
    if not path.parent.is_dir():
        raise InputError(f"The report cannot be written: there is no folder {path.parent}.")
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report would replace {path}. Give it a name that ends in .html.")


def write_replay_report(path: Path, model: str, recordings: list[Replayed]) -> None:
    title = recordings[0].name if len(recordings) == 1 else f"{len(recordings)} recordings"
    _write(path, "replay.html", title=title, model=model, recordings=recordings, listed=MAX_LISTED_BOUTS)


def write_evaluation_report(path: Path, evaluation: "Evaluation") -> None:
    _write(path, "evaluation.html", title="Evaluation", evaluation=evaluation)


def _write(path: Path, template: str, **content: Any) -> None:
    import jinja2  # Every replay imports this module, and few write a report.

    check_report_path(path)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clock": clock_text, "colour": colour, "percent": "{:.1%}".format}
    page = environment.get_template(template).render(charts=charts, version=version("har-stream"), **content)
    write_atomically(path, page.encode(errors="replace"))

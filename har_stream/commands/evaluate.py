"""`har-stream evaluate`: scores on people whom the model has not seen."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from har_stream.commands._flags import UprightFlag
from har_stream.commands._reading import with_reading
from har_stream.commands.train import FrameChoice, FrameFlag
from har_stream.formats.options import ReadOptions


class Protocol(StrEnum):
    STREAM = "stream"
    REMOUNTED = "remounted"
    SHUFFLED = "shuffled"
    WINDOWS = "windows"


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


@with_reading
def evaluate(
    recordings: Annotated[
        list[Path], typer.Argument(metavar="RECORDING...", help="Labelled files, folders or zips.")
    ],
    *,
    protocol: Annotated[
        list[Protocol] | None, typer.Option(help="May be repeated. The default is stream and windows.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Score this model, instead of training one.")
    ] = None,
    test_people: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Hold these people out. HAPT's default is its own split."),
    ] = None,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Hold each person out in turn: the default but for HAPT.")
    ] = False,
    person_per_argument: Annotated[
        bool, typer.Option("--person-per-argument", help="Each folder or zip given holds one person's files.")
    ] = False,
    as_live: Annotated[
        bool, typer.Option("--as-live", help="Start cold: do not look ahead for upright.")
    ] = False,
    frame: FrameFlag = None,
    upright: UprightFlag = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Pool the scores of seeds 0 to N-1.")] = 1,
    output: Annotated[Output, typer.Option(help="json: one line for each protocol.")] = Output.TABLE,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the first protocol's scores as a web page.")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Train on some people and score on the others, or score a model on new people."""
    import msgspec

    from har_stream.commands._takes import progress, read_takes
    from har_stream.evaluation.experiment import Experiment, choose_folds
    from har_stream.evaluation.text import evaluation_lines
    from har_stream.models.storage import load_model
    from har_stream.report.pages import check_report_path, write_evaluation_report
    from har_stream.report.text import show

    if report:
        check_report_path(report)
    given = load_model(model) if model else None
    if person_per_argument:
        takes = [
            take._replace(person=str(path))
            for path in recordings
            for take in read_takes([path], reading, upright)
        ]
    else:
        takes = read_takes(recordings, reading, upright)
    named = [person.strip() for person in test_people.split(",")] if test_people else []
    experiment = Experiment(
        takes,
        choose_folds(takes, named, leave_one_out=leave_one_out, training=given is None),
        [each.value for each in protocol or [Protocol.STREAM, *([] if given else [Protocol.WINDOWS])]],
        given,
        (frame or FrameChoice.WEARER).value,
        seeds,
        as_live,
    )
    with progress("Evaluating", experiment.steps) as tick:
        evaluations = experiment.run(tick)
    for evaluation in evaluations:
        if output == Output.JSON:
            print(msgspec.json.encode(evaluation).decode())
        else:
            show(evaluation_lines(evaluation))
    if report:
        write_evaluation_report(report, evaluations[0])

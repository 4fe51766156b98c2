from har_stream.commands._output import Output, OutputFlag
from har_stream.commands._source import Source, list_ports, with_source
from har_stream.live.options import SourceOptions


@with_source
def live(source: Source = None, *, output: OutputFlag = Output.TABLE, options: SourceOptions) -> None:
    """Name the activity of a board or a phone as it moves."""
    if source is None:
        return list_ports()

    from contextlib import closing

    from har_stream.live.results import Results
    from har_stream.live.running import new_session, run

    session = new_session(source, options)
    with closing(Results(output)) as results:
        session.listeners.append(results.write)
        run(session, source, options)

import json
import signal
from contextlib import closing

import pytest

from har_stream.errors import InputError, TransportError
from har_stream.formats.lines import LineDecoder
from har_stream.formats.options import ReadOptions
from har_stream.live.session import Session
from har_stream.live.sources import from_lines
from har_stream.models.storage import load_model
from har_stream.transports.serial_port import Block, SerialPort
from tests.live.parts import Running, demo_lines, gait, printed
from tests.support import DEMO_RECORDING, ROOT, run, wait_until


def unnamed(predictions):
    return [(p["start_s"], p["end_s"], p["activity"], p["confidence"]) for p in predictions]


def replayed(path):
    return unnamed(map(json.loads, run("replay", path, "--as-live", "--output", "jsonl").stdout.splitlines()))


def test_serial_equals_replay_as_live_and_goes_on_after_unplugging(board, tmp_path):
    lines, expected = demo_lines(), replayed(DEMO_RECORDING)
    assert len({activity for _, _, activity, _ in expected}) >= 4
    with Running(tmp_path, "live", board.port, "--output", "jsonl") as live:
        live.logged("Reading")
        board.send(b"\xff\x00\x9c\r\nMPU6050 Found!\r\n" + b"".join(lines))
        wait_until(lambda: len(live.predictions()) >= len(expected))
        assert unnamed(live.predictions()) == expected

        board.unplug()
        live.logged("Lost")
        board.plug_in()
        live.logged("Reading", times=2)
        board.send(b"".join(lines[:128]))
        wait_until(lambda: len(live.predictions()) > len(expected))
        assert live.predictions()[-1]["start_s"] == expected[0][0]

        live.process.send_signal(signal.SIGTERM)
        assert live.process.wait(60) == 0
        assert "Traceback" not in live.log


def test_standard_input_equals_replay_as_live_at_another_rate(tmp_path):
    path = tmp_path / "walk.csv"
    path.write_bytes(b"time_s,ax,ay,az,gx,gy,gz\n" + printed(gait(10.25, 104)).strip())
    with path.open() as lines:
        live = run("live", "-", "--output", "jsonl", stdin=lines)
    assert unnamed(map(json.loads, live.stdout.splitlines())) == replayed(path) != []


def test_the_sample_settings_read_raw_counts():
    counts = gait(4)[:, 1:] * ([16384] * 3 + [131 * 57.3] * 3)
    lines = printed(counts, "a/g:" + "\t{:.0f}" * 6 + "\r\n").decode()
    settings = ROOT / "configs" / "live.toml"
    live = run("live", "-", "--config", settings, "--rate", 50, "--output", "jsonl", input=lines)
    assert [json.loads(line)["start_s"] for line in live.stdout.splitlines()] == [0, 1.28]
    assert "Live view: http://127.0.0.1:" in live.stderr


def test_a_board_that_is_too_slow_ends_the_program_with_one_message(board, tmp_path):
    with Running(tmp_path, "live", board.port) as live:
        live.logged("Reading")
        board.send(printed(gait(4, 5)))
        assert live.process.wait(60) == 1
    assert live.log.count("gives 5 samples a second") == 1
    assert "Traceback" not in live.log


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "no samples"),
        (b"\x80\xfe\x00\x98\n" * 20, "--baud"),
        (b"No MPU-6050 found.\n", "last was 'No MPU-6050 found.'"),
        (printed(gait(1)[:, 1:4]), "gyroscope"),
    ],
    ids=["nothing", "wrong baud", "only a banner", "no gyroscope"],
)
def test_input_without_samples_is_an_error_that_names_the_cause(data, words):
    session = Session(load_model("waist"))
    session.follow(from_lines("stdin", [Block(data, 0, 0)], LineDecoder(ReadOptions())))
    with pytest.raises(InputError, match=words):
        session.run()


def test_a_line_that_was_under_way_on_opening_is_dropped(board):
    with closing(SerialPort(str(board.port), 115200)) as port, closing(port.blocks()) as blocks:
        board.send(b"8,0,0,0,0,0\n-0.98,0,0,0,0,0\n")
        assert next(blocks).data == b"-0.98,0,0,0,0,0\n"


def test_a_port_that_is_in_use_or_missing_is_refused(board, tmp_path):
    with closing(SerialPort(str(board.port), 115200)), pytest.raises(TransportError, match="another program"):
        SerialPort(str(board.port), 115200)
    with pytest.raises(TransportError, match=r"No such file.*Ports found"):
        SerialPort(str(tmp_path / "absent"), 115200)
    with pytest.raises(TransportError, match="replay"):
        SerialPort(str(DEMO_RECORDING), 115200)


def test_ports_are_listed_when_no_source_is_given():
    result = run("live")
    assert result.returncode == 0
    assert "`phone`" in result.stderr

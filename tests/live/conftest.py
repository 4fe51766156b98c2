import pytest

from tests.live.parts import Board


@pytest.fixture
def board(tmp_path):
    board = Board(tmp_path / "ttyUSB0")
    yield board
    board.unplug()

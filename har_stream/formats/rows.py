"""Writing samples as our CSV."""

from har_stream.constants import RATE_HZ
from har_stream.records import Run

HEADER = "time_s,acc_x_g,acc_y_g,acc_z_g,gyro_x_rad_s,gyro_y_rad_s,gyro_z_rad_s,label\n"
MIN_GAP_S = 1.0

_NUMBERS = "%.3f" + ",%.7g" * 6


class RowWriter:
    """Turns consecutive runs into text. Time never steps back, and a gap lasts at least MIN_GAP_S."""

    def __init__(self) -> None:
        self._next_ms: int | None = None
        self._shift_ms = 0

    def text(self, run: Run, label: str = "") -> str:
        start_ms = self._next_ms
        if start_ms is None or run.after_gap:
            source_ms = round(run.start_s * 1000)
            if start_ms is not None:
                self._shift_ms = max(self._shift_ms, start_ms + round(MIN_GAP_S * 1000) - source_ms)
            start_ms = source_ms + self._shift_ms
        step_ms = 1000 // RATE_HZ
        self._next_ms = start_ms + step_ms * len(run.samples)
        quoted = '"{}"'.format(label.replace('"', '""')) if {",", '"'} & set(label) else label
        return "".join(
            f"{_NUMBERS % ((start_ms + step_ms * index) / 1000, *row)},{quoted}\n"
            for index, row in enumerate(run.samples.tolist())
        )

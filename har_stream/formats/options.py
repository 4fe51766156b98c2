"""What a user can say about a recording that does not say it itself."""

from dataclasses import dataclass
from pathlib import Path

from har_stream.errors import InputError

MAX_RATE_HZ = 10_000


@dataclass(frozen=True)
class ReadOptions:
    """Each field that is set wins over what the file says and what its values suggest."""

    columns: tuple[str, ...] = ()
    """Names, or numbers from 1, of: time, acceleration xyz, angular rate xyz, label.

    Six entries are the axes alone, seven have no label, and "-" in place of the time means there is none.
    """
    rate_hz: float | None = None
    """Rows come evenly at this rate, and any time column is ignored."""
    time_unit: str | None = None
    acc_unit: str | None = None
    """g, m/s2, mg, or a number of raw counts per g."""
    gyro_unit: str | None = None
    """rad/s, deg/s, or a number of raw counts per deg/s."""
    ios_sign: bool | None = None
    """Whether acceleration reads -1 g along the axis that points up."""
    label: str | None = None
    """The activity of the whole recording."""
    labels: Path | None = None
    """A table of start, end and label."""

    def __post_init__(self) -> None:
        if len(self.columns) not in (0, 6, 7, 8):
            raise InputError(
                f"--columns has {len(self.columns)} entries. Give the names or numbers of "
                "[TIME,]ACC_X,ACC_Y,ACC_Z,GYRO_X,GYRO_Y,GYRO_Z[,LABEL]."
            )
        if self.rate_hz is not None and not 0 < self.rate_hz <= MAX_RATE_HZ:
            raise InputError(f"--rate is {self.rate_hz:g}. Give the rows per second, up to {MAX_RATE_HZ}.")
        if self.label is not None and self.labels is not None:
            raise InputError("Give either --label or --labels, not both.")

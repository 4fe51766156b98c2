"""What was understood of a recording. It goes with every result."""

from datetime import UTC, datetime

import msgspec

EPOCH_S = 1e8
"""A time beyond this counts from 1970."""


def shown_origin_s(start_s: float) -> float:
    """The time shown as 0:00: the start if the clock counts from 1970, else the clock's zero."""
    return start_s if start_s > EPOCH_S else 0.0


class Quality(msgspec.Struct, frozen=True):
    format: str
    acceleration: str
    """The columns and files that it came from."""
    acc_unit: str
    sign: str
    angular_rate: str
    gyro_unit: str
    clock: str
    acc_rate_hz: float
    gyro_rate_hz: float
    start_s: float
    end_s: float
    recorded_s: float
    """The time that both sensors cover: the rest, from start to end, is gaps."""
    gaps: int
    clock_resets: int
    rows: int
    rows_skipped: int
    """Rows with no usable time or reading, or with a part of a reading missing."""
    samples_dropped: int
    """Readings whose time was repeated or had passed, or whose value no sensor gives."""
    samples_held: int
    """Copies of a sensor's last reading, which were removed."""
    samples_clipped: int
    warnings: tuple[str, ...]

    @property
    def origin_s(self) -> float:
        return shown_origin_s(self.start_s)

    def describe(self) -> dict[str, str]:
        """Rows for people to read, without the warnings."""
        dated = EPOCH_S < self.start_s < 100 * EPOCH_S
        start = f", from {datetime.fromtimestamp(self.start_s, UTC):%Y-%m-%d %H:%M:%S} UTC" if dated else ""
        lost_s = self.end_s - self.start_s - self.recorded_s
        counts = {
            "skipped": self.rows_skipped,
            "late or invalid readings dropped": self.samples_dropped,
            "held readings removed": self.samples_held,
            "readings clipped": self.samples_clipped,
        }
        return {
            "Format": self.format,
            "Acceleration": f"{self.acceleration}; {self.acc_unit}; {self.sign}",
            "Angular rate": f"{self.angular_rate}; {self.gyro_unit}",
            "Time": self.clock + start,
            "Rates": f"accelerometer {self.acc_rate_hz:.1f} Hz, gyroscope {self.gyro_rate_hz:.1f} Hz",
            "Length": f"{self.recorded_s:,.1f} s",
            "Gaps": (f"{self.gaps:,}, {lost_s:,.1f} s in all" if self.gaps else "none")
            + (f"; {self.clock_resets:,} of them clock resets" if self.clock_resets else ""),
            "Rows": f"{self.rows:,} read"
            + "".join(f", {count:,} {what}" for what, count in counts.items() if count or what == "skipped"),
        }

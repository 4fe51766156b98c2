"""The state folder: each device's model, upright and lessons, in one SQLite file."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from har_stream.errors import InputError

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA synchronous = FULL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS devices (id TEXT PRIMARY KEY, state BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
COMMIT;
"""


class StateFolder:
    """Held by one daemon at a time."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = folder / "devices.sqlite"
        self._lock = threading.Lock()
        with self._explained():
            self._database = sqlite3.connect(self._path, timeout=1, check_same_thread=False)
            self._database.executescript(_SCHEMA)
            with self._database as database:
                fresh = f"har-stream-{secrets.token_hex(6)}"
                database.execute("INSERT OR IGNORE INTO settings VALUES ('client_id', ?)", [fresh])
            rows = self._database.execute("SELECT value FROM settings WHERE name = 'client_id'")
            self.client_id: str = rows.fetchone()[0]
            """The same at every start, so that the broker keeps our session."""

    def load(self, device: str) -> bytes | None:
        with self._lock, self._explained():
            row = self._database.execute("SELECT state FROM devices WHERE id = ?", [device]).fetchone()
        return row[0] if row else None

    def keep(self, states: Mapping[str, bytes]) -> None:
        """Store all or none of them. They are on disk when this returns. Any thread may call it."""
        with self._lock, self._explained(), self._database as database:
            database.executemany("REPLACE INTO devices VALUES (?, ?)", states.items())

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"Another daemon uses {self._path.parent}. Give each its own --state."
                ) from error
            raise InputError(f"Cannot use {self._path}: {error}.") from error

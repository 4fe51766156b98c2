"""Model files: a versioned `.npz` of plain arrays and a JSON header. The format is in docs/models.md."""

import io
import os
import zipfile
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from tokenize import TokenError

import msgspec
import numpy as np

from har_stream.errors import InputError, ModelError
from har_stream.files import write_atomically
from har_stream.learning.search import PANEL, Metric, as_matrix
from har_stream.models.base import MAX_ACTIVITIES, About, Base, check_activity_name
from har_stream.models.lesson import Lesson, make_lesson
from har_stream.models.model import Model
from har_stream.records import Direction
from har_stream.signal.rows import ROW_WIDTH

FORMAT_VERSION = 1
SHIPPED = ("waist", "pocket")
MAX_MODEL_BYTES = 256 << 20
_HEADER = "har_stream_model"
_Arrays = dict[str, np.ndarray]


class _Version(msgspec.Struct):
    version: int


class _LessonEntry(msgspec.Struct):
    activity: str
    upright: Direction | None


class _Header(msgspec.Struct):
    version: int
    base: str | About
    lessons: list[_LessonEntry]


def is_model(given: str | os.PathLike[str]) -> bool:
    """Whether `given` is meant as a model, sound or not."""
    path = Path(given)
    if path.is_file() and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if f"{_HEADER}.npy" in archive.namelist():
                return True
    return path.suffix.lower() == ".npz" or (os.fspath(given) in SHIPPED and not path.exists())


def load_model(given: str | os.PathLike[str]) -> Model:
    """A shipped model by name, or a model file."""
    if isinstance(given, str) and given in SHIPPED:
        return _shipped(given)
    path = Path(given)
    if not path.is_file():
        raise ModelError(
            f"There is no model {str(path)!r}. Give {', '.join(SHIPPED)} or the path of a model file."
        )
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise ModelError(f"{path} is not a har-stream model: it is over {MAX_MODEL_BYTES >> 20} MB.")
    return model_from_bytes(path.read_bytes(), path.name)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    write_atomically(Path(path), model_to_bytes(model))


@cache
def _shipped(name: str) -> Model:
    path = Path(__file__).with_name(f"{name}.npz")
    base, _ = _read(path.read_bytes(), name)
    return Model(replace(base, shipped_as=name))


def model_to_bytes(model: Model) -> bytes:
    """A shipped base is stored as its name, so the file follows that base through later releases."""
    base = model.base
    entries = [_LessonEntry(lesson.activity, lesson.upright) for lesson in model.lessons]
    header = {"version": FORMAT_VERSION, "base": base.shipped_as or base.about, "lessons": entries}
    arrays: _Arrays = {_HEADER: np.frombuffer(msgspec.json.encode(header), np.uint8)}
    arrays |= {f"lesson_{number}": lesson.samples for number, lesson in enumerate(model.lessons)}
    if base.shipped_as is None:
        arrays |= base.metric._asdict()
        arrays |= {
            name: getattr(base, name)
            for name in ("centre", "scale", "envelopes", "examples", "example_labels")
        }
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def model_from_bytes(content: bytes, name: str | None = None) -> Model:
    return Model(*_read(content, name or "The model"), name)


def _read(content: bytes, name: str) -> tuple[Base, tuple[Lesson, ...]]:
    try:
        unpacked_bytes = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as file:
            if _HEADER not in file or unpacked_bytes > MAX_MODEL_BYTES:
                raise ModelError(f"{name} is not a har-stream model. `har-stream train` makes one.")
            text = file[_HEADER].tobytes()
            if (version := msgspec.json.decode(text, type=_Version).version) > FORMAT_VERSION:
                raise ModelError(
                    f"{name} is in model format {version}, newer than the {FORMAT_VERSION} that this "
                    "har-stream reads. Upgrade har-stream."
                )
            header, arrays = msgspec.json.decode(text, type=_Header), dict(file)
        lessons = tuple(
            make_lesson(entry.activity, arrays[f"lesson_{number}"], entry.upright)
            for number, entry in enumerate(header.lessons)
        )
        if isinstance(header.base, About):
            return _base(header.base, arrays), lessons
        return _shipped(SHIPPED[SHIPPED.index(header.base)]).base, lessons
    except ModelError:
        raise
    except (
        *(
            zipfile.BadZipFile,
            zlib.error,
            OSError,
            EOFError,
            RuntimeError,
            MemoryError,
            TokenError,
            SyntaxError,
        ),
        *(msgspec.MsgspecError, InputError, ValueError, KeyError, IndexError, AttributeError),
    ) as error:
        raise ModelError(f"{name} is damaged, or is not a har-stream model ({error}).") from error


def _base(about: About, arrays: _Arrays) -> Base:
    """The kernels do not check indexes, so every shape is checked here."""
    classes, width = len(about.activities), ROW_WIDTH[about.frame]
    (panels, dimensions, _), examples = arrays["landmarks"].shape, len(arrays["examples"])
    expected = {
        "centre": ("f4", width),
        "scale": ("f4", width),
        "projection": ("f4", dimensions, width),
        "landmarks": ("f4", panels, dimensions, PANEL),
        "weights": ("f4", -(-classes // 4) * 4, panels * PANEL),
        "offsets": ("f4", classes),
        "envelopes": ("f4", classes, 2, width),
        "examples": ("f2", examples, width),
        "example_labels": ("i8", examples),
    }
    for key, (kind, *shape) in expected.items():
        array = arrays[key] = np.ascontiguousarray(arrays[key])
        if (
            array.dtype != kind
            or list(array.shape) != shape
            or not array.size
            or not np.isfinite(array).all()
        ):
            raise ValueError(f"{key} should hold finite {kind} values in shape {shape}")
    names = {check_activity_name(activity) for activity in about.activities}
    if (
        len(names) != classes
        or classes > MAX_ACTIVITIES
        or set(arrays["example_labels"].tolist()) != set(range(classes))
    ):
        raise ValueError("its activities and examples do not match")
    landmarks = as_matrix(arrays["landmarks"].reshape(-1, PANEL))[: panels * dimensions]
    metric = Metric(
        as_matrix(arrays["projection"]),
        landmarks.reshape(panels, dimensions, PANEL),
        as_matrix(arrays["weights"]),
        arrays["offsets"],
    )
    return Base(
        about,
        arrays["centre"],
        arrays["scale"],
        metric,
        arrays["envelopes"],
        arrays["examples"],
        arrays["example_labels"],
    )

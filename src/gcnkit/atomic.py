"""Writes that happen whole or not at all: build under a hidden name, flush, and rename.

The writer holds a lock beside what it builds. The system frees that when a process dies, so the
leftovers of a killed write can be told from a write that is under way.
"""

import ctypes
import errno
import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from gcnkit.errors import InputError, WriteError
from gcnkit.keywords import keep_verbatim

_HERE, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE.
_HIDDEN = re.compile(r"\.(?P<name>.*)\.[0-9a-f]{8}\.(tmp|lock|old)", re.DOTALL)
_INSIDE = "gcnkit"  # A write inside a folder isn't named after it: a mount gives it other names.
# Within a hidden folder: the files being written; those once they must win; what they replace.
_NEW, _COMMITTED, _REPLACED = "new", "committed", "replaced"
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def expand_home(path: str | os.PathLike[str]) -> Path:
    """A leading ``~name`` stays as it is if there is no such user, as in a shell."""
    expanded = Path(os.path.expanduser(path))  # noqa: PTH111
    keep_verbatim(str(expanded))  # Every path of the user's comes this way, and messages name it.
    return expanded


def check_writable(path: Path) -> None:
    """Fail before the work is done, if ``path`` is sure to be unwritable afterwards."""
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except OSError as error:  # Such as a name that is too long, or a link that leads to itself.
        raise InputError(f"{path} can't be written: {error.strerror}.\nChoose another.") from None
    final = path.resolve()
    folder = next(place for place in (final, *final.parents) if _holds_entries(place, final))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(
            f"{path} can't be written: {folder} is not a writable folder.\nChoose another."
        )


def is_hidden_work(path: Path) -> bool:
    """Whether a write, live or killed, has made this entry for itself."""
    return bool(_HIDDEN.fullmatch(path.name))


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields a path to write to. That file then takes the place of ``path``."""
    check_writable(path)
    final = path.resolve()
    remove_leftovers(final)
    with _explaining_failure(path), _claiming(final) as staged:
        yield staged
        _flush(staged)
        try:
            staged.replace(final)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            shutil.copyfile(staged, final)  # It is a mount point, which can only be written into.


@contextmanager
def new_folder(path: Path, outdated: Collection[str] = ()) -> Iterator[Path]:
    """Yields a folder to fill, whose files then take their places in ``path``.

    Whatever else an existing folder holds is kept, but for the files named in ``outdated``.
    """
    check_writable(path)
    final = path.resolve()
    exists = final.is_dir()
    # Only a place inside an existing folder is sure to be writable, and on the same disk.
    with _explaining_failure(path), _claiming(final / _INSIDE if exists else final) as hidden:
        staged = hidden / _NEW
        staged.mkdir(parents=True)
        yield staged
        files = list(staged.iterdir())
        for file in files:
            _flush(file)
        names = {*outdated, *(file.name for file in files)}
        if not exists:
            staged.rename(final)
        elif not _swap_folders(hidden, final, names):
            _swap_files(hidden, final, names)


def recover(folder: Path) -> None:
    """Make a folder whole again, if a write was killed while it changed the files."""
    for hidden in _lock_abandoned(folder / _INSIDE):
        with suppress(OSError):
            _settle(hidden)


def remove_leftovers(path: Path, keep: Callable[[Path], bool] = lambda folder: False) -> None:
    """Clear up after killed writes to ``path``. ``keep`` may spare a folder that one had filled."""
    final = path.resolve()
    for place in final, final / _INSIDE:
        for hidden in _lock_abandoned(place):
            with suppress(OSError):
                _settle(hidden)
                if not keep(hidden) and not keep(hidden / _NEW):
                    _remove(hidden)
    for former in _hidden_entries(final):
        if former.suffix == ".old" and not (final.exists() and keep(former)):
            with suppress(OSError):
                _restore(former, final)


def _holds_entries(place: Path, final: Path) -> bool:
    """Whether writing ``final`` begins with a new entry in ``place``."""
    return place.is_dir() if place == final else place.exists()


@contextmanager
def _explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "Choose another place."
        if error.errno in _NO_ROOM:
            remedy = "Free some space, or choose another place."
        elif isinstance(error, PermissionError):  # As Windows calls a file that is in use, too.
            name = Path(os.fsdecode(error.filename2 or error.filename or path)).name
            remedy = (
                f"If {path.name if _HIDDEN.fullmatch(name) else name} is open in another program, "
                "such as Excel, close it. Otherwise check the permissions."
            )
        cause = error.strerror or error
        raise WriteError(f"{path} could not be written: {cause}.\n{remedy}") from None


@contextmanager
def _claiming(place: Path) -> Iterator[Path]:
    """Yields an unused hidden name beside ``place``, and removes what has it afterwards."""
    hidden = place.with_name(f".{_stem(place)}.{secrets.token_hex(4)}.tmp")
    place.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # Where the file system has no locks, nobody can take this write for a dead one either.
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(hidden.with_suffix(".lock")))
        try:
            yield hidden
        finally:
            with suppress(OSError):  # What can't be settled now stays for `recover`.
                _settle(hidden)
                _remove(hidden)
            held.close()
            _remove(hidden.with_suffix(".lock"))


def _lock_abandoned(place: Path) -> Iterator[Path]:
    """The hidden names of dead writes to ``place``. Each is locked while the caller has it."""
    for lock in {entry.with_suffix(".lock") for entry in _hidden_entries(place)}:
        with suppress(OSError, NotImplementedError):  # The first includes a lock that is held.
            with FileLock(lock, timeout=0):
                yield lock.with_suffix(".tmp")
            _remove(lock)


def _hidden_entries(place: Path) -> list[Path]:
    try:
        matches = {entry: _HIDDEN.fullmatch(entry.name) for entry in place.parent.glob(".*")}
    except OSError:
        return []
    return [entry for entry, match in matches.items() if match and match["name"] == _stem(place)]


def _stem(place: Path) -> str:
    """Short enough that a hidden name stays within 255 bytes."""
    return place.name[:60]


def _swap_folders(hidden: Path, final: Path, names: set[str]) -> bool:
    """Replace a folder in one step, where the system can and nothing in it is to be kept."""
    own = {hidden.name, hidden.with_suffix(".lock").name}
    present = {entry.name for entry in final.iterdir()} - own
    if not present or not present <= names or not os.access(final.parent, os.W_OK):
        return False
    staged = hidden / _NEW
    with _claiming(final) as outside:
        try:
            shutil.copymode(final, staged)
            staged.rename(outside)
        except OSError:  # A mount point's files can't leave it.
            return False
        if _try_exchange(outside, final):
            return True
        outside.rename(staged)
    return False


def _swap_files(hidden: Path, final: Path, names: set[str]) -> None:
    """One rename decides: `_settle` brings the old files back before it, and the new in after."""
    (hidden / _REPLACED).mkdir()
    for name in sorted(names):
        if os.path.lexists(final / name):
            (final / name).replace(hidden / _REPLACED / name)
    (hidden / _NEW).rename(hidden / _COMMITTED)
    _settle(hidden)


def _settle(hidden: Path) -> None:
    """Finish or undo `_swap_files`, from wherever it stopped."""
    is_committed = (hidden / _COMMITTED).is_dir()
    winners = hidden / (_COMMITTED if is_committed else _REPLACED)
    for file in sorted(winners.glob("*")):
        file.replace(hidden.parent / file.name)
    if is_committed:  # First, or a kill while all is removed could leave these as the winners.
        _remove(hidden / _REPLACED)


def _restore(former: Path, final: Path) -> None:
    """A kill under gcnkit 0.1.0 could leave the old folder, with the user's own files, hidden."""
    if not final.exists():
        former.rename(final)
        return
    for entry in list(former.iterdir()):
        if not os.path.lexists(final / entry.name):
            entry.rename(final / entry.name)
    _remove(former)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def _try_exchange(a: Path, b: Path) -> bool:
    """Linux can swap two folders in one step, so that a kill never finds the place empty."""
    swap = sys.platform == "linux" and getattr(ctypes.CDLL(None), "renameat2", None)
    return bool(swap and swap(_HERE, bytes(a), _HERE, bytes(b), _EXCHANGE) == 0)


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())

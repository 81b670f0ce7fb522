"""Checksums of a version's files and of its indexes.

SHA-256 takes longer than all the rest of opening a version, and every worker and command opens it.
So this machine remembers a large file's. It counts for the very same file, unchanged since, whose
bytes also still have the same quick checksum.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from nextpick.arrays import Array, Words
from nextpick.files import cache_folder, checksum, open_plain, replacing
from nextpick.kernels.jit import kernel

REMEMBERED_FROM = 4 << 20
"""Bytes. A smaller file is hashed each time."""
MOST_REMEMBERED = 500
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def sha256_of(path: Path) -> str:
    if path.lstat().st_size < REMEMBERED_FROM:
        return checksum(path)
    name = _name_of_content(path)
    with suppress(OSError, ValueError):
        remembered = bytes.fromhex((cache_folder() / "checksums" / name).read_text())
        if len(remembered) == hashlib.sha256().digest_size:
            return remembered.hex()
    digest = checksum(path)
    with suppress(OSError):
        _remember(name, digest)
    return digest


def quick_checksum(array: Array) -> bytes:
    """Against accidents only. It runs at the speed of memory."""
    content = array.reshape(-1).view(np.uint8)
    whole = len(content) & ~7
    total = _mixed_sum(content[:whole].view(np.uint64))
    return f"{array.dtype.str} {array.shape} {total} {content[whole:].tolist()}".encode()


def _name_of_content(path: Path) -> str:
    """Any write changes the file's ctime, which no user can set back."""
    with open_plain(path) as file:
        found = os.fstat(file.fileno())
        content = quick_checksum(np.asarray(np.memmap(file, np.uint8, "r")))
    identity = f"{found.st_dev} {found.st_ino} {found.st_ctime_ns} ".encode()
    return hashlib.sha256(identity + content).hexdigest()


def _remember(name: str, digest: str) -> None:
    folder = cache_folder() / "checksums"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(folder / name, durable=False) as file:
        file.write(digest.encode())
    oldest_first = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)
    for path in oldest_first[:-MOST_REMEMBERED]:
        path.unlink()


@kernel
def _mixed_sum(words: Words) -> np.uint64:
    """Each step can be undone, so a change to any one word changes the sum."""
    total = np.uint64(0)
    for at in range(np.uint64(len(words))):
        mixed = (words[at] ^ at) * _ODD_MULTIPLIER
        total += mixed ^ mixed >> np.uint64(32)
    return total

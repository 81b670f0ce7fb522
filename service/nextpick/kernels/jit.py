"""How Numba kernels are compiled.

Kernels are serial and release the GIL, so they are safe on any thread. Each is compiled once, at
import, for the types in its annotations: ``int``, ``float``, ``bool``, the contiguous arrays of
``nextpick.arrays``, and named tuples of these, or each of a union. So nothing compiles in the
middle of a request.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

from nextpick.files import cache_folder, replacing
from nextpick.kernels.fingerprint import fingerprint
from nextpick.kernels.signatures import signatures_of

F = TypeVar("F", bound=Callable[..., Any])

_INLINE = {"forceinline": True, "error_model": "numpy"}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It rounds exactly as it is written."""
    return _compile(function, fastmath=False)


def kernel_reordered(function: F) -> F:
    """As ``kernel``, where sums may be rearranged, and so vectorised."""
    # "nnan" and "ninf" are left out: the kernels rely on infinities.
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def inline(function: F) -> F:
    """Compile a helper that only kernels call. It rounds exactly as it is written."""
    return cast(F, numba.njit(fastmath=False, **_INLINE)(function))


def inline_fused(function: F) -> F:
    """As ``inline``, where a multiplication and an addition may be rounded as one."""
    return cast(F, numba.njit(fastmath={"contract"}, **_INLINE)(function))


def by_class(helpers: Mapping[type, Callable[..., Any]]) -> Callable[..., Any]:
    """One helper for kernels, which is compiled as the one for its first argument's class."""

    def helper(*arguments: Any) -> Any:
        raise NotImplementedError("only a kernel can call this")

    @overload(helper, jit_options=_INLINE)
    def choose(*arguments):  # type: ignore[no-untyped-def]
        chosen = helpers[arguments[0].instance_class]
        return lambda *arguments: chosen(*arguments)

    vars(helper)["helpers"] = helpers  # For the fingerprint.
    return helper


def _compile(function: F, fastmath: bool | set[str]) -> F:
    signatures = signatures_of(function)
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    # Numba names a cache file after the function, so any change to its ingredients gets a new file.
    function.__qualname__ += f"_{fingerprint(function, signatures, options)}"
    compiled = _with_cache(function, options)
    if compiled is None or not all(_load_or_compile(compiled, one) for one in signatures):
        return cast(F, numba.njit(signatures, **options)(function))
    compiled.disable_compile()
    return cast(F, compiled)


def _with_cache(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """``function``, not compiled yet, or ``None`` if there is no folder to cache it in."""
    with suppress(OSError):
        _take_over_a_read_only_cache()
    decorate = numba.njit(cache=True, **options)
    with suppress(RuntimeError):
        return decorate(function)
    # Numba can write neither beside the source nor in the user's home.
    usual_folder = numba.config.CACHE_DIR
    try:
        numba.config.CACHE_DIR = str(cache_folder() / "kernels")
        return decorate(function)
    except (RuntimeError, OSError):
        return None
    finally:
        numba.config.CACHE_DIR = usual_folder


def _take_over_a_read_only_cache() -> None:
    """Such as an image's, in a confined container. Numba reads none that it cannot write to."""
    given = Path(numba.config.CACHE_DIR)
    if numba.config.CACHE_DIR and given.is_dir() and not os.access(given, os.W_OK):
        own = cache_folder() / "kernels"
        numba.config.CACHE_DIR = str(own)
        _copy_missing_files(given, own)


def _copy_missing_files(source: Path, target: Path) -> None:
    """Each appears whole, since another process may be reading. Permissions are not copied."""
    for path in source.rglob("*.nb[ic]"):
        copy = target / path.relative_to(source)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with replacing(copy, durable=False) as file:
                file.write(path.read_bytes())


def _load_or_compile(compiled: Any, signature: tuple[Any, ...]) -> bool:
    """Whether there is machine code for this signature now. A full disk only stops its saving."""
    with suppress(OSError):
        try:
            compiled.compile(signature)
        except (EOFError, UnpicklingError):  # A power cut left the cache file incomplete.
            compiled.recompile()
            compiled.compile(signature)
    return signature in compiled.signatures

"""Finding where a NaN, or an error of the backward pass, comes from."""

from .. import _core


def _mode() -> tuple[bool, bool]:
    return _core.is_anomaly_enabled(), _core.is_anomaly_check_nan_enabled()


class detect_anomaly:
    """In a `with` block, each operation notes where it was called, and an error of a backward pass says so.

    With `check_nan`, a NaN in a gradient is an `AutogradError`, which also names the operation that made the first NaN
    of the forward pass. The mode holds for all threads, and is slow.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = bool(check_nan)
        self._before: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self._before.append(_mode())
        _core.set_anomaly_enabled(True, self._check_nan)

    def __exit__(self, *_: object) -> None:
        _core.set_anomaly_enabled(*self._before.pop())


class set_detect_anomaly:
    """Sets the mode of `detect_anomaly` at once. In a `with` block, it sets it only there."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = _mode()
        _core.set_anomaly_enabled(bool(mode), bool(check_nan))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _core.set_anomaly_enabled(*self._before)


def _describe_callers(callers: list[tuple[str, int, str]]) -> str:
    """What follows "called" in a message, given the file, line and function of each caller, innermost first."""
    import traceback
    from pathlib import Path

    package = Path(__file__).parents[1]
    own = [caller for caller in callers if not Path(caller[0]).is_relative_to(package)] or callers
    if not own:
        return "from no Python code."
    lines = traceback.format_list([traceback.FrameSummary(*caller) for caller in reversed(own)])
    return f"at {own[0][0]}:{own[0][1]} (most recent call last):\n{''.join(lines).rstrip()}"

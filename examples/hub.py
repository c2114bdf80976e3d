"""Reads the files of a model, which is a folder or a name on Hugging Face."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from huggingface_hub import hf_hub_download, is_offline_mode
from huggingface_hub.errors import HfHubHTTPError

T = TypeVar("T")
TRIES, FIRST_PAUSE, LONGEST_PAUSE = 5, 0.5, 600


def fetch(model: str, name: str, anew: bool) -> Path:
    """huggingface_hub tries again by itself, except after a server's error in place of the file, or one above 504."""
    tries = 0
    while True:
        try:
            return Path(hf_hub_download(model, name, force_download=anew))
        except Exception as error:  # its HTTP library has errors of its own
            refusal, least = (error, 500) if isinstance(error, HfHubHTTPError) else (error.__cause__, 505)
            if isinstance(refusal, HfHubHTTPError) and refusal.response.status_code >= least:
                asked = refusal.response.headers.get("Retry-After", "")
                pause = int(asked) if asked.isdigit() else FIRST_PAUSE * 2**tries
                if (tries := tries + 1) < TRIES and pause <= LONGEST_PAUSE:
                    time.sleep(pause)
                    continue
            raise OSError(f"cannot fetch {name} of {model}: {error}") from error


def find(model: str, name: str) -> Path:
    path = Path(model, name) if Path(model).is_dir() else fetch(model, name, anew=False)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing")
    return path


def read(model: str, name: str, reader: Callable[[Path], T]) -> T:
    """What `reader` makes of a file. One in the cache that it cannot read is fetched again."""
    path, may_fetch = find(model, name), not (Path(model).is_dir() or is_offline_mode())
    while True:
        try:
            return reader(path)
        except Exception as error:  # tokenizers raises nothing narrower
            if not may_fetch:
                raise ValueError(f"cannot read {path}: {error}") from error
        path, may_fetch = fetch(model, name, anew=True), False

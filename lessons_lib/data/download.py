"""Fetch one large file, with a progress bar."""

from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from tqdm import tqdm

from lessons_lib.errors import InputError
from lessons_lib.language import translate

TIMEOUT_SECONDS = 60  # of silence from the server, not for the whole transfer
CHUNK_BYTES = 1 << 16


def download(url: str, target: Path) -> None:
    """Save `url` as `target`, which the caller discards if this raises InputError.

    Where a server announces no length and just hangs up, a cut transfer looks complete.
    Only reading the file can then tell.
    """
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response, target.open("wb") as file:
            expected = response.length  # None without a Content-Length
            with tqdm(
                total=expected, desc=translate("Downloading"), unit="B", unit_scale=True
            ) as bar:
                while chunk := response.read(CHUNK_BYTES):
                    bar.update(file.write(chunk))
            received = file.tell()
    except HTTPError as error:
        raise InputError(f"The server answered {error.code} {error.reason}.") from error
    except URLError as error:
        raise InputError(f"Cannot reach the server ({error.reason}).") from error
    except (OSError, HTTPException) as error:
        raise InputError(f"The transfer broke off ({error}).") from error
    if expected is not None and received < expected:
        raise InputError(f"The transfer broke off after {received:,} of {expected:,} bytes.")

"""A result as the method alone gives it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cofpv_analysis.result import Result, open_result
from cofpv_hub.offline import Options, analyze, replay
from cofpv_protocol.errors import CofpvError
from cofpv_protocol.result_folder import RECORDING


@contextmanager
def without_corrections(result: Result) -> Iterator[Result]:
    """A named face changes the calibration too, so the result's recording is run again."""
    if not result.account.corrections:
        yield result
        return
    if not (recording := result.folder / RECORDING).is_file():
        raise CofpvError(
            f"{recording} is missing, and the corrections cannot be taken out without it. "
            "Put it back, or give --with-corrections."
        )
    with TemporaryDirectory() as folder:
        (analyze if result.summary.hindsight else replay)(recording, Path(folder, "result"), Options(corrections=False))
        yield open_result(Path(folder, "result"))

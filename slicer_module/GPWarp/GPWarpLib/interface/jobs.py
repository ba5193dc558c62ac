"""Running a generator of short steps, one for each turn of the event loop."""

import contextlib
import time

from GPWarpLib.interface.timers import timer
from itk_transforms import CheckError

_SHOWN_EVERY = 0.5  # Seconds. While Slicer draws the progress bar, the work stands still.


class Job:
    """Calls `finished(result, reason)`, where `reason` is empty unless the steps failed."""

    def __init__(self, finished, progressed=lambda _: None):
        self._finished, self._progressed = finished, progressed
        self._timer = timer(self._step)
        self._steps, self._shown_at = None, 0.0

    @property
    def active(self):
        return self._steps is not None

    def start(self, steps):
        self._steps, self._shown_at = steps, time.monotonic()
        self._timer.start()

    def cancel(self):
        self._timer.stop()
        if self.active:
            steps, self._steps = self._steps, None
            steps.close()

    def _step(self):
        result, reasons = None, []
        try:
            with collecting_failures(reasons):
                fraction, now = next(self._steps), time.monotonic()
                if now > self._shown_at + _SHOWN_EVERY:
                    self._shown_at = now
                    self._progressed(fraction)
                self._timer.start()
        except StopIteration as stop:
            result = stop.value
        finally:  # Whatever went wrong, the job must not seem to go on.
            if not self._timer.active:
                self._steps = None
                self._finished(result, "".join(reasons))


@contextlib.contextmanager
def collecting_failures(reasons):
    """Add to a list the message of a failure that the user can mend."""
    try:
        yield
    except (ValueError, OSError) as error:
        text = error.cause if isinstance(error, CheckError) else str(error)
        reasons.append(text[:1].upper() + text[1:])
    except RuntimeError as error:  # SimpleITK's, whose last line is the reason
        reasons.append(str(error).strip().rpartition("\n")[2])
    except MemoryError:
        reasons.append("There is not enough memory. Close other data, or crop the images.")

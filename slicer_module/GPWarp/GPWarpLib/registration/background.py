"""Long work on another thread, as steps that the caller takes between its own.

In Slicer a Python thread runs only while the main thread is in Python and waiting. So each step
waits a moment, and the panel takes one step for each turn of the event loop.
"""

import threading
from concurrent.futures import CancelledError, Future, wait

STEP = 0.02  # Seconds.


def in_background(work):
    """Call `work(progress)`, which must not touch the scene.

    It yields the fraction that the work last reported, and returns its result. To cancel, close the
    generator: `progress` then raises.
    """
    future, cancelled, done = Future(), threading.Event(), 0.0

    def progress(fraction):
        nonlocal done
        if cancelled.is_set():
            raise CancelledError
        done = fraction

    def run():
        try:
            future.set_result(work(progress))
        except BaseException as error:
            future.set_exception(error)

    # Not a daemon: Python aborts if it shuts down while a thread is inside SimpleITK.
    threading.Thread(target=run, name="GPWarp").start()
    try:
        while not wait([future], STEP).done:
            yield done
    finally:
        cancelled.set()
    return future.result()

"""Work that goes on beside a test."""

from contextlib import contextmanager
from threading import Event, Thread


@contextmanager
def repeating(*jobs):
    """Each job is a call and the pause before it. Any error fails the test at the end."""
    stop, failures = Event(), []

    def repeat(work, pause):
        try:
            while not stop.wait(pause):
                work()
        except Exception as error:
            failures.append(error)

    threads = [Thread(target=repeat, args=job) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert failures == []

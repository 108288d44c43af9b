"""What passes between a capture and the program that runs it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from oni_producer.model.control import Commands
from oni_producer.model.roles import TakenOverError
from oni_producer.watching.stats import BufferState, BufferStatus, Stats
from oni_shared.config.model import ThreadingConfig
from oni_shared.control_notes import Stop


@dataclass
class Supervisor:
    """One for each capture. By default it only counts."""

    stats: Stats = field(default_factory=Stats)
    on_started: Callable[[], None] = lambda: None
    """Called when the start-up checks are behind, and again for each later session."""
    on_discard: Callable[[int, int], None] = lambda lsn, total: None
    threading: ThreadingConfig | None = None
    """Set it, and a live source opens a new session if that would read differently."""
    buffer_status: Callable[[], BufferStatus] = lambda: BufferStatus(BufferState.ONLINE, 0, 0)
    """The buffer hides an outage of Kafka from `stats`."""
    is_standing_by: bool = False
    commands: Commands | None = None
    sink_stops: Callable[[], dict[str, Stop]] = dict
    """By group. A sink that has stopped serves no metrics of its own."""

    @contextmanager
    def running(self) -> Iterator[None]:
        self.stats.update(running=True)
        try:
            yield
        except TakenOverError:
            raise
        except Exception:
            self.stats.failed("capture", will_retry=False)
            raise
        finally:
            self.stats.update(running=False)

    def source_started(self) -> None:
        self.stats.recovered("source")
        self.on_started()

    def source_lost(self) -> None:
        self.stats.failed("source")
        # It will try for ever, which nobody should wait for at a terminal.
        self.on_started()

    def discarded(self, lsn: int) -> None:
        self.on_discard(lsn, self.stats.add_discard())

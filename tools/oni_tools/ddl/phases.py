"""The parts of `--post-load`. Apart from the rest, which would slow --help."""

from typing import Literal, get_args

Phase = Literal["indexes", "constraints", "counters"]
PHASES: tuple[Phase, ...] = get_args(Phase)

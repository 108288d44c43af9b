"""What is not known of real servers, or differs between them. The stand-in can go either way."""

from dataclasses import dataclass, field, fields


def _either(*choices):
    """The first is the default."""
    return field(default=choices[0], metadata={"choices": choices})


@dataclass
class Traits:
    timeout_number: str = _either("scanned", "sent", "zero")
    """The last record that the session has scanned, or has sent. It is 0 before the first."""
    late_seconds: float = _either(0, 0.03)
    """How long after a flush its records can be read."""
    lists_unflushed_pages: bool = _either(False, True)
    most_records: int = _either(256, 100)
    syscdcv1_takes_any_locale: bool = _either(False, True)
    tabschema_names: str = _either("quoted", "bare", "lower")
    smart_object_spelling: str = _either("{}", '"informix".{}', "udtfixed")
    takes_bound_null_object: bool = _either(False, True)
    new_fragments_are_fully_logged: bool = _either(False, True)
    logging_needs_exclusive_access: bool = _either(False, True)
    function_part_is_its_argument: bool = _either(True, False)
    """In `sysindexes`. Otherwise it is 0."""
    logs_children_first: bool = _either(False, True)
    """Of a cascade's deletes."""
    uses_last_committed: bool = _either(False, True)
    """USELASTCOMMITTED in the server's configuration."""
    has_large_tables: bool = _either(True, False)
    """With rowids of 8 bytes."""
    sends_no_rows_as_an_error: bool = _either(True, False)
    """SQLCODE 100, for an UPDATE or DELETE in an ANSI database."""
    reuses_partitions: bool = _either(False, True)

    @classmethod
    def drawn(cls, rng):
        return cls(**{each.name: rng.choice(each.metadata["choices"]) for each in fields(cls)})

"""The failures of a transactional client."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from oni_shared.errors import OniError
from oni_shared.kafka.clients import error_of, reason_of

_TOO_LARGE = "Lower target.kafka.max_message_bytes, or raise the topics' max.message.bytes"
_REMEDIES = {
    KafkaError.MSG_SIZE_TOO_LARGE: _TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE: _TOO_LARGE,
    KafkaError.INVALID_RECORD: "See that the topic is neither compacted nor validated by a schema",
    KafkaError.INVALID_TIMESTAMP: "Set this host's clock",
    KafkaError.INVALID_TRANSACTION_TIMEOUT: "Lower target.kafka.transaction_timeout_ms, or for "
    "oni-sink debezium that of target.debezium",
    KafkaError._UNSUPPORTED_FEATURE: "Use brokers that support transactions",
}


def passing_reason(exception: KafkaException, sender: str) -> str:
    """Of a failure that a retry may cure. It raises any other."""
    reason = reason_of(exception)
    if remedy := _REMEDIES.get(error_of(exception).code()):
        raise OniError(f"Kafka refuses what {sender} sends: {reason}. {remedy}.") from None
    return reason


@contextmanager
def unwrapped() -> Iterator[None]:
    """The client can garble a fatal error: into a SystemError, or into a bare KafkaError.

    The second is no BaseException, so it would end the committing thread and leave us waiting.
    """
    try:
        yield
    except (SystemError, KafkaError) as error:  # type: ignore[misc]
        cause: BaseException | None = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if isinstance(cause, KafkaError):
            cause = KafkaException(cause)
        raise (cause or error) from None

"""Settings for librdkafka clients, and what their errors mean."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from oni_shared.config.kafka import MSK_IAM, KafkaConfig
from oni_shared.errors import ConfigError, OniError
from oni_shared.kafka.msk import msk_settings

REQUEST_SECONDS = 10.0

_LOGIN = (
    "Check sasl_mechanism and its login, such as sasl_username and sasl_password, in target.kafka"
)
_GRANT = "Grant this user the ACLs on {} that docs/kafka.md lists"
_REFUSALS = {
    KafkaError._AUTHENTICATION: _LOGIN,
    KafkaError.SASL_AUTHENTICATION_FAILED: _LOGIN,
    KafkaError.TOPIC_AUTHORIZATION_FAILED: _GRANT.format("the topics"),
    KafkaError.GROUP_AUTHORIZATION_FAILED: _GRANT.format("the group"),
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: _GRANT.format("the cluster"),
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: _GRANT.format("the transactional id"),
    KafkaError.INVALID_SESSION_TIMEOUT: "Set sink.session_timeout_ms within the brokers' "
    "group.min.session.timeout.ms and group.max.session.timeout.ms",
    KafkaError.GROUP_MAX_SIZE_REACHED: "Run fewer processes, or raise the brokers' group.max.size",
    KafkaError.INCONSISTENT_GROUP_PROTOCOL: "Another program uses this group. Set sink.group",
}
# librdkafka reports a connection that breaks during a login as a failed login.
_BROKEN_CONNECTION = ("Local: Broker transport failure", "Local: Timed out")
NO_TOKEN = "Failed to acquire SASL OAUTHBEARER token"
# The client shows the provider's answer without its status. These are the codes of RFC 6749.
_REFUSED_CLIENT = re.compile(
    "invalid_(client|grant|request|scope)|unauthorized|unsupported_grant|access_denied|certificate",
    re.IGNORECASE,
)
_PROVIDER = "Check the sasl.oauthbearer and https settings in target.kafka.properties"
_BAD_CERTIFICATE = ("certificate verify failed", "bad certificate", "alert certificate")


class _ClientLog(logging.LoggerAdapter[logging.Logger]):
    """The client calls each failed attempt an error. Only what stops a program is one."""

    def log(self, level: int, *arguments: Any, **options: Any) -> None:
        super().log(min(level, logging.INFO), *arguments, **options)


def client_name(kafka: KafkaConfig) -> str:
    """The producer's transactional id, and the group with which it reads."""
    return f"oni-producer-{kafka.topic}"


def client_settings(kafka: KafkaConfig) -> dict[str, Any]:
    """What every client gets. The caller adds what its promises rest on, which so wins."""
    security = {
        "sasl.mechanism": kafka.sasl_mechanism,
        "sasl.username": kafka.sasl_username,
        "sasl.password": kafka.sasl_password.get_secret_value(),
    }
    return {
        "bootstrap.servers": kafka.brokers,
        "client.id": kafka.client_id,
        "security.protocol": kafka.security_protocol,
        "socket.keepalive.enable": True,
        "socket.nagle.disable": True,
        "reconnect.backoff.max.ms": 2000,
        "allow.auto.create.topics": False,
        "logger": _ClientLog(logging.getLogger("librdkafka")),
        **{name: value for name, value in security.items() if value},
        **(msk_settings(kafka.aws_region) if kafka.sasl_mechanism == MSK_IAM else {}),
        **kafka.properties,
    }


def consumer_settings(
    kafka: KafkaConfig, group: str, own: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    return {
        "fetch.wait.max.ms": 20,
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 16 * 1024,
        **client_settings(kafka),
        **(own or {}),
        "group.id": group,
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "error",
    }


def check_login(kafka: KafkaConfig, group: str | None = None) -> None:
    """Raise if the settings, a certificate, the login or the group is refused; not on an outage.

    A consumer's requests would just time out.
    """
    errors: list[KafkaError] = []
    settings: dict[str, Any] = {**client_settings(kafka), "error_cb": errors.append}
    try:
        admin = AdminClient(settings)
    except KafkaException as exception:
        raise_if_hopeless(error_of(exception))
        raise
    if kafka.protocol == "plaintext":
        return
    if group is None:
        answer = admin.describe_cluster(request_timeout=REQUEST_SECONDS)
    else:
        answer = admin.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)[group]
    while not answer.done():
        admin.poll(0.02)
        for error in errors:
            raise_if_hopeless(error)
        if any(e.code() == KafkaError._ALL_BROKERS_DOWN or NO_TOKEN in e.str() for e in errors):
            return
    if isinstance(failure := answer.exception(), KafkaException):
        raise_if_hopeless(error_of(failure))


def error_of(exception: KafkaException) -> KafkaError:
    error: KafkaError = exception.args[0]
    return error


def reason_of(exception: KafkaException) -> str:
    """Of a failure that a retry may cure. It raises any other."""
    raise_if_hopeless(error_of(exception))
    return error_of(exception).str().rstrip(".")


def out_of_reach(brokers: str, exception: KafkaException) -> str:
    return (
        f"Cannot reach Kafka at {brokers}: {reason_of(exception)}. "
        "Start it, or check target.kafka.brokers and the security settings."
    )


@contextmanager
def reaching(kafka: KafkaConfig) -> Iterator[None]:
    """For a command that does not wait for Kafka."""
    try:
        yield
    except KafkaException as exception:
        raise OniError(out_of_reach(kafka.brokers, exception)) from None


def raise_if_hopeless(error: KafkaError) -> None:
    """Stop on an error that no retry will cure."""
    reason = error.str().rstrip(".")
    remedy = _REFUSALS.get(error.code())
    if NO_TOKEN in reason:
        remedy = _PROVIDER if _REFUSED_CLIENT.search(reason) else None
    if remedy and not any(words in reason for words in _BROKEN_CONNECTION):
        # systemd does not repeat what ends with a ConfigError, so no account gets locked.
        kind = ConfigError if remedy in (_LOGIN, _PROVIDER) else OniError
        raise kind(f"Kafka refused access: {reason}. {remedy}.")
    if any(words in reason for words in _BAD_CERTIFICATE):
        raise OniError(
            f"TLS to Kafka failed on a certificate: {reason}. In target.kafka.properties, check "
            "ssl.ca.location, and ssl.certificate.location if the brokers ask for one."
        )
    if error.code() == KafkaError._INVALID_ARG:
        raise ConfigError(f"target.kafka has a setting that the client refuses: {error.str()}.")

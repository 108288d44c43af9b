"""Keys that would have no effect. Where that could expose data or a login, they are errors."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from oni_shared.config.fields import LoginConfig, Place, Section, TlsConfig
from oni_shared.config.kafka import KafkaConfig
from oni_shared.config.source import SourceConfig
from oni_shared.config.target import TargetConfig
from oni_shared.targets import TARGET_NAMES

_TLS = "ssl|tls|cert(?!ain)|cipher|wallet|keystore|truststore|(?<![a-z])ca(?:file|path)?(?![a-z])"
_LOGIN = "sasl|auth(?!ors?$)|passw|pwd|secret|token|credential|kerberos|krb|gss|jaas|keytab"
_HIDING = "transform|redact|mask|hash|exclud|^(?:tables|columns|include)$"
_GUARDING = re.compile(f"secur|crypt|verify|protocol|{_TLS}|{_LOGIN}|{_HIDING}", re.IGNORECASE)
_GUARDING_SECTIONS = {"tls", "security", "transform"}
_WITH_WALLET = ("db2", "oracle")
_NO_WALLET = "only Db2 and Oracle take a wallet. Name PEM files in tls.ca, cert and key"


class UnusedKey(NamedTuple):
    place: Place
    problem: str
    is_unsafe: bool = True


def unused_keys(value: object, place: Place = ()) -> Iterator[UnusedKey]:
    if isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from unused_keys(item, (*place, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from unused_keys(item, (*place, key))
    elif isinstance(value, Section):
        known = {field.alias or name: name for name, field in type(value).model_fields.items()}
        for key, content in (value.model_extra or {}).items():
            yield _unknown(value, (*place, key), content, list(known))
        for inner, problem in _unusable(value):
            yield UnusedKey((*place, *inner), f"{problem}.")
        for key, name in known.items():
            yield from unused_keys(getattr(value, name), (*place, key))


def nearest(word: str, candidates: list[str]) -> str | None:
    return next(iter(get_close_matches(word.lower(), candidates, n=1)), None)


def _unknown(section: Section, place: Place, content: Any, known: list[str]) -> UnusedKey:
    key = str(place[-1])
    meant = nearest(key, known)
    advice = f" Did you mean {meant!r}?" if meant else ""
    is_of_tls = re.search(_TLS, key, re.IGNORECASE)
    if isinstance(section, KafkaConfig) and key.replace(".", "_").removesuffix("s") not in known:
        if "." in key:
            advice = " librdkafka's own settings go under `properties`."
        elif is_of_tls:
            advice = " Set security_protocol, and name certificates under `properties`."
    elif is_of_tls and "tls" in known and meant != "tls":
        advice = " TLS is set in a `tls` section, with mode, ca, cert and key."
    names = (key, meant or "", *_keys_within(content))
    if _GUARDING_SECTIONS.isdisjoint(place) and not any(map(_GUARDING.search, names)):
        return UnusedKey(place, f"unknown key, ignored.{advice}", is_unsafe=False)
    advice = advice or " Correct it, or remove it."
    return UnusedKey(place, f"unknown key, and it may concern security.{advice}")


def _keys_within(content: Any) -> Iterator[str]:
    if isinstance(content, dict):
        yield from map(str, content)
        content = list(content.values())
    for item in content if isinstance(content, list) else ():
        yield from _keys_within(item)


def _unusable(section: Section) -> Iterator[tuple[Place, str]]:
    if isinstance(section, TlsConfig):
        if section.key and not section.cert:
            yield ("key",), "a key is used only with its certificate. Add `cert`"
        if section.wallet_password.get_secret_value() and not section.wallet:
            yield ("wallet_password",), "it opens only a wallet. Add `wallet`, or remove it"
    elif isinstance(section, SourceConfig):
        if section.tls.wallet:
            yield ("tls", "wallet"), _NO_WALLET
    elif isinstance(section, TargetConfig):
        yield from _unusable_wallets(section)
    elif isinstance(section, KafkaConfig):
        yield from _unusable_by_protocol(section)


def _unusable_wallets(target: TargetConfig) -> Iterator[tuple[Place, str]]:
    for name in (name for name in TARGET_NAMES if name not in _WITH_WALLET):
        if isinstance(login := getattr(target, name), LoginConfig):
            if login.tls.wallet:
                yield (name, "tls", "wallet"), _NO_WALLET
            elif target.tls_of(name).wallet:
                yield ("tls", "wallet"), f"{_NO_WALLET}, in a tls section of target.{name}"


def _unusable_by_protocol(kafka: KafkaConfig) -> Iterator[tuple[Place, str]]:
    protocol = kafka.protocol
    if "security_protocol" in kafka.model_fields_set and protocol != kafka.security_protocol:
        yield ("properties", "security.protocol"), "it contradicts security_protocol. Keep one"
        return
    given: dict[Place, str] = {("properties", key): text for key, text in kafka.properties.items()}
    given |= {("sasl_mechanism",): kafka.sasl_mechanism, ("sasl_username",): kafka.sasl_username}
    given[("sasl_password",)] = kafka.sasl_password.get_secret_value()
    for place in (place for place, text in given.items() if text):
        for kind, able in (("sasl", "sasl_ssl"), ("ssl", "ssl or sasl_ssl")):
            if str(place[-1]).startswith(kind) and kind not in protocol:
                remedy = f"Set security_protocol to {able}, or remove it"
                yield place, f"the protocol is {protocol}, which does not use it. {remedy}"

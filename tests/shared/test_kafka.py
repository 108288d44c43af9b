import pytest
from confluent_kafka import KafkaError

from oni_shared.config import load_config
from oni_shared.config.kafka import KafkaConfig
from oni_shared.errors import ConfigError, OniError
from oni_shared.kafka.clients import check_login, client_settings, raise_if_hopeless
from oni_shared.log import masked


@pytest.fixture
def with_properties(tmp_path):
    def load(text):
        path = tmp_path / "cfg.yml"
        path.write_text(
            f"target:\n  kafka:\n    brokers: 127.0.0.1\n    topic: t\n    properties: {{{text}}}"
        )
        return load_config(path, unused=(("source",),)).kafka

    return load


def test_properties_reach_the_client_as_text(with_properties):
    settings = client_settings(with_properties("linger.ms: 5, socket.nagle.disable: false"))
    assert (settings["linger.ms"], settings["socket.nagle.disable"]) == ("5", "false")


@pytest.mark.parametrize(
    "name", ["isolation.level", "request.required.acks", "topic.acks", "group.id", "error_cb"]
)
def test_a_property_that_oni_must_choose_is_refused_by_name(with_properties, name):
    with pytest.raises(ConfigError, match=f"{name} cannot be set") as refusal:
        with_properties(f"{name}: 1, ssl.key.password: open-sesame")
    assert "open-sesame" not in str(refusal.value)


@pytest.mark.parametrize("name", ["sasl.password", "sasl.jaas.config", "sasl.oauthbearer.config"])
def test_a_secret_property_is_masked(with_properties, name):
    with_properties(f"{name}: secret-of-{name}, security.protocol: sasl_ssl")
    assert masked(f"secret-of-{name}") == "***"


def test_a_property_that_the_client_does_not_know_is_a_configuration_error(with_properties):
    with pytest.raises(ConfigError, match=r"no\.such"):
        check_login(with_properties("no.such: 1"))


def test_a_login_that_an_outage_cuts_short_is_no_refusal():
    raise_if_hopeless(KafkaError(KafkaError._AUTHENTICATION, "Local: Broker transport failure"))
    with pytest.raises(OniError, match="sasl_password"):
        raise_if_hopeless(KafkaError(KafkaError._AUTHENTICATION, "invalid credentials"))


def test_kerberos_is_refused_by_name_where_the_client_lacks_it():
    login = {"security_protocol": "sasl_plaintext", "sasl_mechanism": "GSSAPI"}
    with pytest.raises(ConfigError, match="GSSAPI"):
        check_login(KafkaConfig(brokers="127.0.0.1:1", topic="t", **login))

"""The login of Amazon MSK: OAUTHBEARER, with a token that AWS's own library signs."""

from typing import Any

from oni_shared.errors import ConfigError


def msk_settings(region: str) -> dict[str, Any]:
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
    except ImportError:
        raise ConfigError(
            "AWS_MSK_IAM needs AWS's signer. In oni's folder, run `pip install '.[msk]'`."
        ) from None

    def sign(_settings: str | None) -> tuple[str, float]:
        token, expires_ms = generate_auth_token(region)
        return token, expires_ms / 1000

    return {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": sign}

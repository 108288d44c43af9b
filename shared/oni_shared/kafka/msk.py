"""The login of Amazon MSK: OAUTHBEARER, with a token that AWS's own library signs."""

import logging
from typing import Any

from oni_shared.errors import ConfigError

log = logging.getLogger(__name__)


def msk_settings(region: str) -> dict[str, Any]:
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
    except ImportError:
        raise ConfigError(
            "AWS_MSK_IAM needs AWS's signer. In oni's folder, run `pip install '.[msk]'`."
        ) from None

    def sign(_settings: str | None) -> tuple[str, float]:
        try:
            token, expires_ms = generate_auth_token(region)
        except Exception as error:
            # The client would say only that no token came.
            log.warning("No token for MSK can be signed: %s. Check the AWS credentials.", error)
            raise
        return token, expires_ms / 1000

    return {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": sign}

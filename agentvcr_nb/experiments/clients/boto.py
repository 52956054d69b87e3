"""Makes a boto3 client again. Its class is generated for each session, so it cannot be copied as it is."""

from collections.abc import Iterator
from importlib import import_module
from pickle import PicklingError, UnpicklingError
from typing import Any

_OWN = ("botocore.", "boto3.", "s3transfer.")


def reduce(client: Any) -> tuple[object, ...]:
    signer, config = client._request_signer, client.meta.config
    credentials = signer._credentials
    is_unsigned = config.signature_version is import_module("botocore").UNSIGNED
    is_fixed = type(credentials) is import_module("botocore.credentials").Credentials
    if getattr(signer, "_auth_token", None) or not (is_fixed or is_unsigned):
        raise PicklingError("its AWS credentials are fetched or renewed as it goes")
    if not all(map(_is_botos_own, _handlers(client.meta.events._emitter._handlers._root))):
        raise PicklingError("it has event handlers of its own")
    if any(hasattr(type(client), name) for name in vars(client)):
        raise PicklingError("one of its methods was replaced")
    arguments = {
        "service_name": client.meta.service_model.service_name,
        "api_version": client.meta.service_model.api_version,
        "region_name": client.meta.region_name,
        "endpoint_url": client._ruleset_resolver._builtins.get("SDK::Endpoint"),
        "use_ssl": client.meta.endpoint_url.startswith("https:"),
        "verify": client._endpoint.http_session._verify,
        "config": config,
    }
    if is_fixed:
        arguments["aws_access_key_id"] = credentials.access_key
        arguments["aws_secret_access_key"] = credentials.secret_key
        arguments["aws_session_token"] = credentials.token
        if account := getattr(credentials, "account_id", None):
            arguments["aws_account_id"] = account
    return _rebuilt, (arguments, "Boto3/" in (config.user_agent or ""), _route(client))


def _rebuilt(arguments: dict[str, Any], is_boto3: bool, route: object) -> object:
    session = import_module("botocore.session").Session()
    session.set_config_variable("ignore_configured_endpoint_urls", True)
    if is_boto3:
        client = import_module("boto3").Session(botocore_session=session).client(**arguments)
    else:
        client = session.create_client(**arguments)
    if _route(client) != route:
        raise UnpicklingError("an AWS client would go to another address than in the kernel")
    return client


def _route(client: Any) -> object:
    """All that decides where a request goes."""
    given = {str(name): value for name, value in client._ruleset_resolver._builtins.items()}
    fixed = {name: value for name, value in given.items() if isinstance(value, str | bool) and value}
    return client.meta.endpoint_url, fixed, client._endpoint.http_session._proxy_config._proxies


def _handlers(node: dict[str, Any]) -> Iterator[object]:
    for listed in node["values"] or ():
        yield from listed
    for child in node["children"].values():
        yield from _handlers(child)


def _is_botos_own(handler: Any) -> bool:
    module = getattr(getattr(handler, "func", handler), "__module__", None) or ""
    return module.startswith(_OWN) and module != "botocore.stub"

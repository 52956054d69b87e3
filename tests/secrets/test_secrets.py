import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import agentvcr_nb as vcr
from agentvcr_nb.secrets.vault import MASK, MissingSecret, Vault

BODY = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"


@pytest.fixture
def vault(folder):
    return Vault()


@pytest.mark.parametrize(
    "token",
    [
        *(
            start + BODY
            for start in ("sk-", "sk-ant-api03-", "sk_live_", "hf_", "gsk_", "xai-", "ghp_", "xoxb-")
        ),
        *(start + BODY for start in ("github_pat_", "glpat-", "ya29.", "whsec_", "npm_", "lsv2_", "tvly-")),
        "AIza" + BODY[:35],
        "AKIA" + BODY[:16].upper(),
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"-----BEGIN RSA {'PRIVATE'} KEY-----\nProc-Type: 4\n{BODY}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_token_is_known_by_its_shape(token):
    for around in ("{}", "use {}, please", "line\\n{}", "q=%20{}"):
        masked = (vault := Vault()).mask(around.format(token))
        assert MASK.sub("{}", masked) == around
        assert vault.reveal(masked) == around.format(token)


@pytest.mark.parametrize(
    "text",
    [
        "mysql://app:{}@db.example/shop",
        "https://api.example/v1?q=cats&api_key={}&page=2",
        '{"user": "ann", "password": "{}"}',
        '"{\\"access_token\\": \\"{}\\"}"',
        "DEBUG=1\nDB_PASSWORD={}\nPORT=80",
        "client_secret: {}\n",
        "Config(api_key='{}') and once more {}",
    ],
)
def test_a_secret_is_known_by_what_stands_before_it(vault, text):
    assert MASK.sub("{}", vault.mask(text.replace("{}", "tr0ub4dor-and-3"))) == text


@pytest.mark.parametrize(
    "text",
    [
        "The task-force-for-the-reduction-of-risk-2024 met: its key: finding a token: none.",
        '{"key": "order-2024-000123", "max_tokens": 4096, "next_page_token": "CiAKGjBpNDd2Nmp2Zml2"}',
        'api_key=settings.api_key, token=os.getenv("X1"), password: required, API_KEY=YOUR_API_KEY',
        "https://example.com:8443/a?key=cats-and-dogs&page=12345678",
        "ann@example.com, +44 20 7946 0958, 4111 1111 1111 1111",
    ],
)
def test_ordinary_text_is_left_alone(vault, text):
    assert vault.mask(text) == text


@pytest.mark.parametrize(
    ("name", "secret"),
    [(name, True) for name in ("api_key", "OPENAI_API_KEY", "accessToken", "db_password", "x-api-key")]
    + [(name, False) for name in ("key", "max_tokens", "cache_key", "eos_token", "tokenizer", "secretary")],
)
def test_a_name_says_whether_its_value_is_a_secret(vault, name, secret):
    assert (vault.named(name, BODY) != BODY) == secret


def test_a_known_secret_is_found_in_each_spelling(vault):
    secret = 'pä"ss/w ord\\1'
    vault.add("password", secret)
    for spelt in (secret, json.dumps(secret), repr(secret), "p%C3%A4%22ss%2Fw%20ord%5C1"):
        assert "ord" not in vault.mask(spelt)
        assert vault.reveal(vault.mask(spelt)) == spelt
    assert vault.found_in(b"\xff" + secret.encode())


def test_a_placeholder_is_masked_where_it_stands_and_nowhere_else(vault):
    assert MASK.fullmatch(vault.named("db_password", "postgres"))
    vault.learn_source("fields = ['password', 'username']")
    assert vault.mask("postgres has a username") == "postgres has a username"


def test_a_mask_is_never_handed_on_for_its_value(vault):
    with pytest.raises(MissingSecret):
        Vault().reveal(vault.add("password", "hunter2!"))
    mask = vault.add("password", "hunter2!")
    assert vault.mask(f"password={mask} and {mask}") == f"password={mask} and {mask}"
    with pytest.raises(MissingSecret):
        vault.reveal(mask, {mask: mask})


@pytest.mark.parametrize(
    ("kind", "found"),
    [("email", "ann.lee+x@mail.example.org")]
    + [("card", n) for n in ("4111 1111 1111 1111", "4111-1111-1111-1111", "378282246310005")]
    + [("phone", n) for n in ("+44 20 7946 0958", "(202) 555-0143", "202-555-0143", "020 7946 0958")],
)
def test_personal_data_is_masked_once_switched_on(vault, kind, found):
    vcr.configure(mask=[kind])
    assert MASK.sub("_", vault.mask(f"Use {found}.")) == "Use _."


def test_dates_ids_and_amounts_are_no_personal_data(vault):
    vcr.configure(mask=["email", "phone", "card"])
    text = "2024-05-17 10:30:00+02:00, 4111111111111112, 1715941800123, 10.0.0.1, 1 234 567.89, pkg@1.2.3"
    assert vault.mask(text) == text


_PIECES = [
    "sk-",
    BODY,
    "password",
    '": "',
    "=",
    "://a:",
    "@",
    " ",
    '"',
    "123456",
    "a.org",
    "Bearer ",
    "\udc80",
    "İ",
]


@settings(suppress_health_check=list(HealthCheck), deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(_PIECES), max_size=14).map("".join))
def test_any_masked_text_is_revealed_as_it_was(folder, text):
    vcr.configure(mask=["email", "card"], secret_patterns=[r"\d{4}"])
    vault = Vault()
    assert vault.reveal(vault.mask(vault.mask(text))) == text


@pytest.mark.parametrize(
    "setting",
    [
        {"mask": ["mail"]},
        {"secret_patterns": ["("]},
        {"secret_patterns": ["x*"]},
        {"secret_paths": ["f()"]},
        {"exclude": ["a.b"]},
        {"exclude": 3},
        {"key": ""},
        {"prune": {"age": 3}},
        {"store": "mysql://db"},
        {"max_items": 0},
    ],
)
def test_a_bad_setting_is_refused_and_sets_nothing(vault, setting):
    with pytest.raises(vcr.VCRError):
        vcr.configure(**{"mask": ["email"], **setting})
    assert vault.mask("ann@example.com") == "ann@example.com"


def test_each_of_thousands_of_secrets_is_found_at_any_offset(vault):
    secrets = [f"{number:x}-".ljust(8 + number % 30, "q") + f"{number}!" for number in range(2000)]
    masks = [vault.add("cookie", secret) for secret in secrets]
    for number, secret in enumerate(secrets):
        before = "~" * (number % 11)
        assert vault.mask(before + secret) == before + masks[number]

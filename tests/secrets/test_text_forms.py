"""Secrets inside a text, and the texts that only look as if they had one."""

import json
import string
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentvcr_nb.secrets import tokens
from agentvcr_nb.secrets.vault import MASK, Vault

pytestmark = pytest.mark.usefixtures("folder")

FOR_ANY_PASSWORD = [
    "Server=db;Uid=ann;Pwd=@@;Encrypt=yes",
    "Driver={ODBC Driver 18};UID=ann;PWD=@@",
    "Password=@@;User Id=ann",
    "host=db port=5432 password=@@ dbname=shop",
    "user=ann password='@@'",
    "DB_PASS=@@",
    "**Password:** @@",
    "user,password,role\nann,@@,admin\n",
    "DEBUG=1\nexport PGPASSWORD=@@\nPORT=80",
    'SMTP_PASSWORD="@@"',
    "db:\n  user: ann\n  password: @@\n  port: 5432",
    "db:\r\n  password: @@  # rotate it\r\n",
    "password: |\n  @@\nport: 1",
    '[db]\npassword = "@@"\n',
    "[client]\nuser = ann\npassword = @@\n",
    "spring.datasource.password=@@",
    'It said {"user": "ann", "password": "@@"} to me',
    "{'passwd': b'@@'}",
    "redis://:@@@cache:6379/0",
    "jdbc:postgresql://db/shop?user=ann&password=@@&ssl=true",
    "psql --password @@ --host db",
    "run --db-password=@@ now",
    "mysql -u ann -p@@ shop",
    "sshpass -p @@ ssh db",
    "curl -s -u ann:@@ https://example.com",
    "<db><password>@@</password></db>",
    "CREATE ROLE ann WITH PASSWORD '@@';",
    "get(url, auth=('ann', '@@'))",
]
FOR_A_KEY = [
    "Authorization: Token @@\nAccept: */*",
    "Proxy-Authorization: Basic @@",
    "curl -H 'X-Api-Key: @@' https://example.com",
    "Cookie: theme=dark; sid=@@",
    "Set-Cookie: sid=@@; Path=/",
    "https://@@@github.com/acme/shop.git",
    "deploy --token @@",
    "AccountName=shop;AccountKey=@@;EndpointSuffix=core.windows.net",
    '{"credentials": {"user": "ann", "stripe": {"live": "@@"}}, "note": "a1b2c3d4e5"}',
    '{"api_keys": ["@@"]}',
    "secrets:\n  stripe: @@\nbuild: a1b2c3d4e5",
    "api_keys:\n- @@\n",
    "[credentials]\nstripe = @@\n[build]\nhash = a1b2c3d4e5",
    "[('X-Api-Key', '@@')]",
    '[{"name": "DB_PASSWORD", "value": "@@"}]',
    "client_secret => '@@'",
]


def masked(text):
    vault = Vault()
    found = vault.mask(text)
    assert (vault.reveal(found), vault.mask(found)) == (text, found)
    return MASK.sub("@@", found)


@pytest.mark.parametrize("password", ["swordfish", "hunter2", "Tr0ub4dor!x", "jHqWzKpLmN"])
@pytest.mark.parametrize("form", FOR_ANY_PASSWORD)
def test_a_password_is_masked_in_each_form(form, password):
    assert masked(form.replace("@@", password, 1)) == form


@pytest.mark.parametrize("form", FOR_ANY_PASSWORD + FOR_A_KEY)
def test_a_key_is_masked_in_each_form(form):
    assert masked(form.replace("@@", "Qm7f3a9c1e5b2d8046x", 1)) == form


@pytest.mark.parametrize("form", [form for form in FOR_ANY_PASSWORD + FOR_A_KEY if "\n" not in form])
def test_a_form_is_also_known_inside_json(form):
    assert masked(json.dumps(form.replace("@@", "Qm7f3a9c1e5b2d8046x", 1))) == json.dumps(form)


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("Uid=ann;Pwd={@@};", "a;b=c 9"),
        ("Uid=ann;Pwd=@@;", "two words&more"),
        ("host=db password='@@'", r"it\'s a secret"),
        ("DB_PASSWORD=@@\n", "p&ss(w)rd;1<2"),
        ("DB_PASSWORD=@@\n", "(p4ss)word"),
        ("password: @@\n", "123456"),
        ('{"password": "@@"}', "correct horse battery"),
        ('{"password": "@@"}', "abc"),
        ("mysql://ann:@@@db/shop", "p@ss:w0rd"),
    ],
)
def test_a_password_with_unusual_characters_is_masked_whole(form, password):
    assert masked(form.replace("@@", password, 1)) == form


@pytest.mark.parametrize(
    "text",
    [
        "connect(host=host, user=user, password=password)",
        "connect(\n    password=given,\n    token=token,\n)",
        "password = hashed\nself.password = other.password\nsecret = load()",
        "class Login:\n    password: str\n    api_key: SecretStr\n    token: str | None = None",
        'password = input("Password: ") or getpass("Again, your password: ")',
        'DB_PASSWORD=os.environ["DB_PASSWORD"]',
        'dsn = f"Server={host};Pwd={password};" + f"postgresql://{user}:{password}@db"',
        'credentials = {"user": "ann", "stripe": os.environ["STRIPE_V2"]}',
        'headers = {"Authorization": f"Bearer {key}"}',
        'fields = ["password", "email"]',
        "if password == given: pass\nif not token:\n    return refresh2(a1b2c3)",
        'password: ${DB_PASSWORD}\nsecret: "{{ vault.secret }}"\napi_key: <your key>',
        "Use the --password option to sign in. usage: login --password PASSWORD",
        "Forgot your password: click the link. The secret: nobody knows.",
        '{"password": "This field is required.", "has_password": true, "access_token": null}',
        '{"password": {"type": "string", "description": "The password"}}',
        '{"authorization": "approved", "s3_key": "reports/2024/q1_summary.pdf"}',
        '{"NextToken": "CiAKGjBpNDd2Nmp2Zml2cXRw", "pagination_token": "CiAKGjBpNDd2Nmp2Zml2cXRw"}',
        "Prior authorization: approved\nauthor: Ann2024Smith\npassenger: X1234567Y\nPWD=/home/ann/shop2",
        "git@github.com:acme/shop.git ssh://git@github.com/acme https://example.com:8443?to=a@b.org",
        "https://github.com/sourcegraph/shop/commit/3f2a9c1e5b2d80463f2a9c1e5b2d80463f2a9c1e",
    ],
)
def test_code_prose_and_ordinary_data_are_left_alone(text):
    assert masked(text) == text


def body(length, alphabet=string.ascii_letters + string.digits):
    return "".join(alphabet[at * 7 % len(alphabet)] for at in range(length))


@pytest.mark.parametrize(
    "token",
    [
        "dapi" + body(32, "0123456789abcdef"),
        "shpat_" + body(32, "0123456789abcdef"),
        "dop_v1_" + body(64, "0123456789abcdef"),
        f"SG.{body(22)}.{body(43)}",
        "lin_api_" + body(40),
        "hvs." + body(95),
        f"abc8Q~{body(33)}",
        "hooks.slack.com/services/" + body(45),
    ],
)
def test_a_token_of_the_rule_set_is_known_by_its_shape(token):
    for around in ("@@", "use @@, please", '("@@")', "x=@@", "line\\n@@"):
        assert masked(around.replace("@@", token)) == around


def test_each_rule_compiles_and_has_a_keyword():
    for file in Path(tokens.__file__).with_name("rules").glob("*.json"):
        for rule in json.loads(file.read_text())["rules"]:
            assert (rule["keywords"] or rule["inner"]) and tokens._compiled(rule["pattern"])


_PIECES = [*"=:;'\"\\\n {}[]()@-,<>|", "password", "auth", "secrets", "Pwd", "://", "a1b2c3d4", "word", "é"]


@settings(suppress_health_check=list(HealthCheck), deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(_PIECES), max_size=24).map("".join))
def test_any_text_is_revealed_as_it_was(text):
    vault = Vault()
    assert vault.reveal(vault.mask(vault.mask(text))) == text


@pytest.mark.parametrize(
    "piece", ["secrets=[", "password:\n ", "password=", "curl -p ", "://a:", "sk-.", "key"]
)
def test_a_repetitive_text_takes_no_long_time(piece):
    started = time.process_time()
    Vault().mask(piece * 10_000 + "@=")
    assert time.process_time() - started < 5

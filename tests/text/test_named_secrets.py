"""Secrets that only their name or their place gives away."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cairn_common.cutting import LEEWAY, safe_cut
from cairnd.text.secrets import MASK, first_secret, mask, mask_json
from text.secret_forms import HARMLESS, KEYS, PASSWORDS, each_of

SOME_KEYS = ["q7Zt" + "R2mXv9LbK4nWc8HsJ3dYp6Fg", "9f2c" + "41d7e0ab58c3b6f1a94d7e20c85b"]
SOME_PASSWORDS = ["hunter22", "Summer2024!", "k9#Lm_2+xQ", "Zp4/r8Tq+w1=", *SOME_KEYS]
CASES = [(form, SOME_PASSWORDS) for form in each_of(PASSWORDS)]
CASES += [(form, SOME_KEYS) for form in each_of(KEYS)]


def settings_of(text):
    return [text, f"first line\n{text}\nlast line", json.dumps({"output": f"é\n{text}\nlast"})]


@pytest.mark.parametrize(("form", "secrets"), CASES, ids=[form for form, _ in CASES])
def test_only_the_secret_is_masked(form, secrets):
    for text in settings_of(form.replace("§", "SECRET-HERE")):
        masked = text.replace("SECRET-HERE", MASK)
        for secret in secrets:
            assert mask(text.replace("SECRET-HERE", secret)) == (masked, 1)
        assert mask(masked) == (masked, 0)


@pytest.mark.parametrize("form", each_of(HARMLESS))
def test_code_and_stand_ins_are_left_alone(form):
    for text in settings_of(form):
        assert mask(text) == (text, 0)


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("use this key § for staging", SOME_KEYS[0]),
        ('new Stripe("§")', SOME_KEYS[0]),
        ('googlemaps.Client(key="§")', SOME_KEYS[1]),
        ("PGPASSWORD=§ psql", "swordfish"),
        ("db:\n  password: §\n", "swordfish"),
        ('{"password": "§"}', "correct horse battery staple"),
        ("PASSPHRASE='§'", "it is all mine"),
        ("DB_PASSWORD=§\n", "a&b;c|d(9"),
        ("DB_PASSWORD=§\n", "пароль-2024"),
        ("POSTGRES_PASSWORD: §\n", "supersecret"),
        ("password: §\n", "OpenSesame"),
        ("DB_PASSWORD=§", "Test1234!"),
        ("mysql -p§", "swordfish"),
        ("WIFI_KEY=§\n", "hunter22"),
        ("git clone https://§@example.org/a.git", "a8Fk29xLq4"),
        ("security unlock-keychain -p § build.keychain", "hunter22"),
        ("frobnicate -p § now", "Summer2024!"),
        ("signtool sign /f a.pfx /p § app.exe", "winter-harbor-17"),
        ('mysqli_connect("db", "shop", "§", "shop");', "hunter22"),
        ('Fernet(b"§")', SOME_KEYS[0]),
        ("MAILER=§\n", SOME_KEYS[0]),
        (
            "define('NONCE_SALT',   '§');",
            "}k>7a{> Qe1c([(:x;K)Z3F tpdEO.%R|*rs#-L&P9 w$+~<m^_=@!?/,hB5yN0u",
        ),
        ("jo:$6$Jq4xVb7m$§:19000:0:99999:7:::", SOME_KEYS[0]),
        ("(1, 'jo', '$2y$12$§', 1),", f"a./{SOME_KEYS[0]}"),
        ("$argon2id$v=19$m=65536,t=3,p=4$c2FsdHNhbHQ$§", SOME_KEYS[0]),
        ("Private-Lines: 1\n§\nPrivate-MAC: " + "a1b2" * 10, SOME_KEYS[0]),
        ('cut short: API_KEY="§', SOME_KEYS[0]),
    ],
)
def test_a_password_may_be_any_text(form, secret):
    assert mask(form.replace("§", secret)) == (form.replace("§", MASK), 1)


@pytest.mark.parametrize(
    "form",
    ["DB_PASSWORD = '§'", "mysql -u app -p§", "- name: API_KEY\n  value: §", "--api-key §"],
)
def test_no_cut_parts_a_secret_from_its_name(form):
    prose, entry = "and so on " * (LEEWAY // 10 + 1), form.replace("§", SOME_KEYS[0])
    text = f"{prose}{entry} and so on"
    for end in range(len(prose), len(text)):
        cut = safe_cut(text, end)
        assert SOME_KEYS[0] not in mask(text[:cut][-500:])[0] + mask(text[cut:])[0]


def test_a_number_in_json_becomes_a_string():
    for text in ('{"password": 80412957}', '{"password":-4444}'):
        assert json.loads(mask(text)[0]) == {"password": MASK}
    for value in ({"password\\": 1234}, ["password=\\", "ab1\\"]):
        assert json.loads(mask(json.dumps(value))[0]) == value


def test_parsed_json_is_masked_by_its_names():
    def shape(secret):
        return {"db": {"password": secret, "user": "app2"}, "argv": ["x", "--password", secret]}

    assert mask_json(shape("hunter22")) == (shape(MASK), 2)


def test_the_kind_names_the_setting():
    assert first_secret("run PGPASSWORD=hunter22 psql") == "value of PGPASSWORD"


PIECES = st.sampled_from(
    [
        *("password", "API_KEY", "--token", "mysql -p", "curl -u a:", "value", "cookie: a="),
        *("hunter22", SOME_KEYS[0], "x://u:", "echo ", " | sudo -S", *"=: \"'`\\\n,;&|>@/é{]"),
    ]
)
TEXTS = st.lists(PIECES, max_size=8).map("".join)
VALUES = st.recursive(
    TEXTS | st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(VALUES, st.sampled_from([{}, {"indent": 1}, {"separators": (",", ":")}]))
def test_json_stays_valid(value, layout):
    text = json.dumps(value, **layout)
    masked, _ = mask(text)
    assert type(json.loads(masked)) is type(value)
    assert masked.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "unit",
    [
        "password=",
        "key",
        'token="',
        "pass ",
        "mysql ",
        "curl -u ",
        "AB=$",
        "$6$a",
        "cookie: a=",
        "echo ",
        " -p ",
        'login("a",',
    ],
)
def test_a_long_run_of_near_misses_finishes(unit):
    text = "| sudo -S " + unit * (300_000 // len(unit))
    assert mask(text)[0].startswith("| sudo -S ")

"""Every credential here is assembled at run time, so that no scanner finds one in this file."""

import base64
import json
import random
import string
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from cairn_common.cutting import LEEWAY, last_lines, safe_cut
from cairnd.text.secrets import MASK, first_secret, mask, mask_json


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


TOKENS = {
    "AKIA" + noise(16, string.ascii_uppercase + "234567"): "AWS access key",
    "sk-ant-" + "api03-" + noise(40) + "_-" + noise(53): "Anthropic API key",
    "sk-proj-" + noise(60) + "-" + noise(61): "OpenAI API key",
    "sk-" + noise(48): "provider API key",
    "sk-or-v1-" + noise(64, "0123456789abcdef"): "OpenRouter API key",
    "hf_" + noise(34): "Hugging Face token",
    "AIza" + noise(35): "Google API key",
    "ya29." + noise(90): "Google access token",
    "ghp_" + noise(36): "GitHub token",
    "github_pat_" + noise(22) + "_" + noise(59): "GitHub token",
    "glpat-" + noise(20): "GitLab token",
    "gloas-" + noise(64): "GitLab token",
    "nfp_" + noise(36): "Netlify token",
    "tvly-dev-" + noise(32): "Tavily key",
    "xoxb-" + noise(12, string.digits) + "-" + noise(24): "Slack token",
    "sk_live_" + noise(24): "Stripe key",
    "npm_" + noise(36): "npm token",
    "pypi-AgE" + noise(120): "PyPI token",
    "SG." + noise(22) + "." + noise(43): "SendGrid key",
    "eyJ" + noise(33) + ".eyJ" + noise(70) + "." + noise(43): "JSON Web Token",
}
GITHUB = "ghp_" + noise(36)
KEY_LINES = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(297)).decode(), 64)


def pem(label="RSA PRIVATE KEY", lines=KEY_LINES):
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----", ""])


@pytest.mark.parametrize(("token", "kind"), TOKENS.items(), ids=TOKENS.values())
@pytest.mark.parametrize(
    "frame",
    ["{}", "KEY={}\n", "`{}`.", '"a\\n{}\\n"', "密钥{}是", "k%3D{}&x", "\x1b[1m{}", "\ud800 {}"],
    ids=ascii,
)
def test_a_token_is_masked_and_its_surroundings_stay(token, kind, frame):
    assert mask(frame.format(token)) == (frame.format(MASK), 1)
    assert first_secret(frame.format(token)) == kind


@pytest.mark.parametrize(
    ("frame", "secret", "kind"),
    [
        ("postgres://app:{}@db.internal:5432/x", "hunter2", "password in a URL"),
        ("a://u:{}@h", "1q", "password in a URL"),
        ("redis://:{}@cache", "p@ss#w0rd!", "password in a URL"),
        ("smtp://me@example.org:{}@mail", "s3cret", "password in a URL"),
        ('"amqp:\\/\\/app:{}@mq"', "hunter2", "password in a URL"),
        ("https://x-access-token:{}@example.org/a.git", GITHUB, "GitHub token"),
        ("aws_secret_access_key = {}\n", noise(19) + "/+" + noise(19), "AWS secret key"),
        ('{{"SecretAccessKey": "{}"}}', noise(40), "AWS secret key"),
        ('env["AWS_SECRET_ACCESS_KEY"] = "{}"', noise(40), "AWS secret key"),
        ("docker://me:{}@registry/node:20@sha256:0a", "hunter2", "password in a URL"),
        ("AccountName=a;AccountKey={};", noise(86) + "==", "Azure key"),
        ('curl -H "Authorization: Bearer {}" x', noise(32), "Authorization header"),
        ("https://hooks.slack.com/services/T0123456/B0123456/{}", noise(24), "Slack webhook"),
    ],
)
def test_a_secret_known_by_its_place_is_masked(frame, secret, kind):
    assert mask(frame.format(secret)) == (frame.format(MASK), 1)
    assert first_secret(frame.format(secret)) == kind
    assert first_secret(frame.format(MASK)) is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Set api_key in the task-management-service-configuration; the password is in the vault.",
        "risk-" + noise(30),
        "sk-learn-compatible-estimator-interface",
        "export ANTHROPIC_API_KEY=sk-ant-your-own-key-goes-right-here",
        "commit " + noise(40, "0123456789abcdef"),
        "123e4567-e89b-12d3-a456-426614174000",
        "ssh://git@example.org:22/a.git and git@example.org:a/b.git",
        "http://localhost:8080?owner=me@example.org",
        "http://[::1]:8080/@me",
        "https://registry.example.org:443/@scope/package",
        "postgres://user:password@host postgres://u:${DB_PASSWORD}@h mysql://u:<pw>@h x://u:***@h",
        "postgres://app:$PGPASSWORD@db and f'x://{user}:{password}@{host}'",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
        "uses: docker://node:20@sha256:" + noise(64, "0123456789abcdef"),
        "docker://node:20-alpine@sha256:… and oci://base:1.2@${IMAGE_DIGEST}",
        "The authorization token refresh-and-rotation-policy is in src/auth/oauth2_handler.py.",
        "Authorization uses bearer authentication/authorisation, as in RFC 6750.",
        'headers["Authorization"] = "Bearer " + accessTokenFromTheStore',
        "Authorization: Bearer <personal-access-token>, Authorization: Bearer `accessTokenValue`",
        '{"authorization": 12345678901234567890123}',
        "Authorization: `Bearer ${process.env.ACCESS_TOKEN}`",
        "authorization = buildAuthorizationHeaderV2(request)",
        "Authorization: Bearer 后面跟着从登录接口获得的访问令牌字符串即可",
        '"authorization_id": "123e4567-e89b-12d3-a456-426614174000"',
        "aws_secret_access_key = os.environ['AWS_SECRET_ACCESS_KEY']",
        "A key starts with -----BEGIN "
        + "PRIVATE KEY----- and ends with -----END PRIVATE KEY-----",
        pem(lines=["..."]),
        pem("PUBLIC KEY"),
        pem("CERTIFICATE"),
    ],
)
def test_talk_about_credentials_is_left_alone(text):
    assert mask(text) == (text, 0)
    assert first_secret(text) is None


AUTHORIZATIONS = [
    "authorization: bearer @",
    "AUTHORIZATION: BASIC @",
    "HTTP_AUTHORIZATION=Bearer @",
    "Proxy-Authorization:  Token  @\r\n",
    'headers["Authorization"] = "Bearer @"',
    "headers[:authorization] = 'Basic @'",
    'req.Header.Set("Authorization", "Basic @")',
    'xhr.setRequestHeader(\n    "Authorization",\n    "Token " + "@",\n)',
    'Headers.Authorization = new AuthenticationHeaderValue("Basic", "@");',
    '.header(AUTHORIZATION, HeaderValue::from_static("Basic @"))',
    "[(b'authorization', b'Basic @')]",
    '{"name": "Authorization", "value": "Basic @"}',
    '{"value": "Basic @", "name": "Authorization"}',
    "- name: Authorization\n  value: Token @\n",
    '<header name="Authorization" value="Basic @"/>',
    "Authorization: `Bearer @`",
    "`Authorization`: `Token @`",
    "Authorization: Bearer `@`",
    'Authorization: Bearer "@"',
    "Authorization: Bearer: <@>",
    "Authorization: Basic\n  @",
    "curl -H Authorization:Bearer\\ @",
    "map[Accept:[*/*] Authorization:[Basic @]]",
    'proxy_set_header Authorization "Basic @";',
    'const authorizationHeader: string = "Basic @"',
    json.dumps(json.dumps({"Authorization": "Basic @"})),
    "?headers=Authorization%3A%20Bearer%20@&x",
    'auth = "Bearer @"',
    "Authorization: @",
    '{"authorization": "SSWS @"}',
    'Authorization: Token token="@"',
    'Authorization: Digest username="me", realm="api", response="@"',
    "Authorization: AWS4-HMAC-SHA256 Credential=id/20260101, SignedHeaders=host, Signature=@",
]


@pytest.mark.parametrize("frame", AUTHORIZATIONS)
def test_an_authorization_value_is_masked_however_it_is_spelled(frame):
    for secret in (noise(32), noise(40, "0123456789abcdef"), f"17|{noise(30)}", noise(22) + "=="):
        assert mask(frame.replace("@", secret)) == (frame.replace("@", MASK), 1)
    assert first_secret(frame.replace("@", MASK)) is None


@pytest.mark.parametrize("frame", AUTHORIZATIONS)
def test_no_cut_parts_an_authorization_value_from_what_marks_it(frame):
    secret = noise(32)
    entry, prose = frame.replace("@", secret) + "\n", "and so on " * 100
    log = entry * (LEEWAY // len(entry) + 20)
    for text, start in ((prose + entry + prose, len(prose)), (log, len(log) - 10 * len(entry))):
        for cut in {safe_cut(text, end) for end in range(start, start + len(entry), 3)}:
            before, after = text[:cut][-500:], text[cut:][:500]
            assert secret not in mask(before)[0][-200:] + mask(after)[0][:200]
    assert secret not in mask(last_lines(f"{prose}\n{entry}", 1))[0]


def test_a_short_or_wordy_value_is_masked_right_after_the_name():
    for secret in (base64.b64encode(b"me:hunter2").decode(), "correct-horse-battery-staple"):
        assert mask(f"authorization: basic {secret}") == (f"authorization: basic {MASK}", 1)


@pytest.mark.parametrize(
    "shape",
    [
        lambda value: {"HTTP_AUTHORIZATION": value},
        lambda value: {"Authorization": [value]},
        lambda value: [["Accept", "*/*"], ["authorization", value]],
        lambda value: {"value": value, "name": "Authorization"},
    ],
)
def test_an_authorization_value_is_masked_in_parsed_json(shape):
    assert mask_json(shape(f"Basic {noise(24)}")) == (shape(f"Basic {MASK}"), 1)


KEY_FORMS = {
    "build log": textwrap.indent(pem(), "#6 0.245 "),
    "timed log": textwrap.indent(pem(), "2026-04-26T12:36:01.12Z "),
    "compose log": textwrap.indent(pem(), "web-1  | "),
    "plain": pem(),
    "openssh": pem("OPENSSH PRIVATE KEY"),
    "crlf": pem().replace("\n", "\r\n"),
    "one line": pem().replace("\n", " "),
    "indented": textwrap.indent(pem(), "    "),
    "quoted": textwrap.indent(pem(), "> "),
    "diff": textwrap.indent(pem(), "+"),
    "numbered": "".join(f"{n:6}\t{line}\n" for n, line in enumerate(pem().splitlines(), 1)),
    "json": json.dumps({"key": pem()}),
    "json with escaped slashes": json.dumps(pem()).replace("/", "\\/"),
    "json in json": json.dumps(json.dumps({"key": pem()})),
    "json lines": json.dumps(pem().splitlines()),
    "encrypted": pem(lines=["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A", "", *KEY_LINES]),
    "openpgp": pem("PGP PRIVATE KEY BLOCK", ["", *KEY_LINES, "=Ab3d"]),
    "cut short": pem().partition(KEY_LINES[-1])[0],
}


@pytest.mark.parametrize("form", KEY_FORMS)
def test_a_private_key_is_masked_line_by_line(form):
    text = KEY_FORMS[form] + "\nThe prose that follows."
    masked, count = mask(text)
    assert (count, first_secret(text)) == (1, "private key")
    assert not [line for line in KEY_LINES if line[-8:] in masked or line[:8] in masked]
    assert masked.count("\n") == text.count("\n")
    assert masked.endswith("\nThe prose that follows.")
    assert mask(masked) == (masked, 0)
    if form.startswith("json"):
        assert MASK in str(json.loads(mask(KEY_FORMS[form])[0]))


def test_masked_yaml_keeps_its_shape():
    masked, _ = mask(f"title: {GITHUB}\ntags: [a, {GITHUB}]\n")
    assert yaml.safe_load(masked) == {"title": MASK, "tags": ["a", MASK]}


def test_every_string_of_a_json_value_is_masked():
    value = {
        "env": [1, None, {"token": GITHUB}],
        GITHUB: 1,
        "ghp_" + noise(37): 2,
        "Authorization": "Bearer " + noise(32),
    }
    assert mask_json(value) == (
        {
            "env": [1, None, {"token": MASK}],
            MASK: 1,
            f"{MASK} 2": 2,
            "Authorization": f"Bearer {MASK}",
        },
        4,
    )


FRAGMENTS = st.sampled_from(
    [*TOKENS, *pem().splitlines(), *' \n\\"/:@=é\0', "://", "u:p@h", "secret_access_key"]
)
TEXTS = st.lists(FRAGMENTS, max_size=12).map("".join)
VALUES = st.recursive(
    TEXTS | st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(VALUES, st.sampled_from([None, 1]))
def test_masking_keeps_json_text_valid_and_its_lines(value, indent):
    text = json.dumps(value, indent=indent)
    masked, _ = mask(text)
    assert type(json.loads(masked)) is type(value)
    assert masked.count("\n") == text.count("\n")


@pytest.mark.parametrize("name", ["secret_access_key", "Authorization: ", "authorization="])
@pytest.mark.parametrize("escaped", "\n\r\t\b\f/é\\")
def test_masking_leaves_no_half_of_an_escape(name, escaped):
    secret = "AKIA" + noise(36, string.ascii_uppercase)
    text = json.dumps(name + escaped + secret).replace("/", "\\/")
    assert json.loads(mask(text)[0]).startswith(name)
    assert json.loads(json.loads(mask(json.dumps(text))[0])).startswith(name)
    if escaped in "\n\r\t":
        assert json.loads(mask(text)[0]) == name + escaped + MASK


@pytest.mark.parametrize(
    "unit",
    [
        *("-eyJ", "xsk-", "://a:", "a:@", "\\", "-----BEGIN " + "PRIVATE KEY-----"),
        *("secret_access_key", "authorization: ", "bearer "),
    ],
)
def test_megabytes_of_near_misses_finish(unit):
    text = "@ -----BEGIN " + "PRIVATE KEY----- ! x " + unit * (2_000_000 // len(unit))
    assert mask(text) == (text, 0)

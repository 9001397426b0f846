"""Tokens: a known prefix, then a body."""

import re
from collections.abc import Iterator
from functools import cache

from cairnd.text.secrets.hints import any_word, long_runs
from cairnd.text.secrets.values import Secret

_ALNUM = "[A-Za-z0-9]"
_BASE64URL = "[A-Za-z0-9_-]"
_TOKEN_FORMATS = [
    ("AWS access key", "AKIA ASIA", rf"[A-Z0-9]{{16}}(?!{_ALNUM})"),
    ("Anthropic API key", "sk-ant-", rf"{_BASE64URL}{{20,}}"),
    ("OpenAI API key", "sk-proj- sk-svcacct- sk-admin-", rf"{_BASE64URL}{{20,}}"),
    ("OpenRouter API key", "sk-or-v1-", rf"{_ALNUM}{{32,}}"),
    ("provider API key", "sk-", rf"{_ALNUM}{{20,}}"),
    ("Groq API key", "gsk_", rf"{_ALNUM}{{40,}}"),
    ("xAI API key", "xai-", rf"{_ALNUM}{{40,}}"),
    ("Perplexity API key", "pplx-", rf"{_ALNUM}{{40,}}"),
    ("Hugging Face token", "hf_", rf"{_ALNUM}{{30,}}"),
    ("Google API key", "AIza", rf"{_BASE64URL}{{35,}}"),
    ("Google OAuth secret", "GOCSPX-", rf"{_BASE64URL}{{28,}}"),
    ("Google access token", "ya29.", rf"(?:c\.)?{_BASE64URL}{{30,}}"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", rf"{_ALNUM}{{30,}}"),
    ("GitHub token", "ghs_", r"[0-9]{1,12}_eyJ[A-Za-z0-9_.-]{40,}"),
    ("GitHub token", "github_pat_", r"[A-Za-z0-9_]{40,}"),
    ("GitLab token", "glpat- glptt- glrt- gldt-", rf"{_BASE64URL}{{20,}}(?:\.[0-9a-z]{{9}}\b)?"),
    ("GitLab token", "gloas- glcbt- glagent- glft- glsoat- GR1348941", rf"{_BASE64URL}{{20,}}"),
    ("Slack token", "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-", r"[0-9][A-Za-z0-9-]{14,}"),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", rf"{_ALNUM}{{16,}}"),
    ("npm token", "npm_", rf"{_ALNUM}{{36,}}"),
    ("PyPI token", "pypi-AgE", rf"{_BASE64URL}{{50,}}"),
    ("Docker token", "dckr_pat_ dckr_oat_ SWMTKN-1- SWMKEY-1-", rf"{_BASE64URL}{{27,}}"),
    ("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", r"[0-9a-f]{64}"),
    ("Shopify token", "shpat_ shpss_ shpca_ shppa_", r"[0-9a-fA-F]{32}"),
    ("SendGrid key", "SG.", rf"{_BASE64URL}{{22}}\.{_BASE64URL}{{43,}}"),
    ("Vault token", "hvs. hvb.", rf"{_BASE64URL}{{24,}}"),
    ("Databricks token", "dapi", r"[0-9a-f]{32}"),
    ("Atlassian token", "ATATT3", rf"{_BASE64URL}{{50,}}(?:=[0-9A-F]{{8}})?"),
    ("Linear key", "lin_api_", rf"{_ALNUM}{{32,}}"),
    ("Notion token", "ntn_", rf"{_ALNUM}{{40,}}"),
    ("Supabase key", "sbp_ sb_secret_", rf"{_BASE64URL}{{30,}}"),
    ("Sentry token", "sntrys_ sntryu_", rf"{_BASE64URL}{{40,}}"),
    ("Grafana token", "glsa_ glc_", rf"{_BASE64URL}{{32,}}"),
    ("Doppler token", "dp.pt. dp.st.", r"[A-Za-z0-9_.-]{40,}"),
    ("Tailscale key", "tskey-", rf"{_BASE64URL}{{30,}}"),
    ("Replicate token", "r8_", rf"{_ALNUM}{{37,}}"),
    ("Postman key", "PMAK-", r"[0-9a-f-]{59}"),
    ("1Password token", "ops_eyJ", rf"{_BASE64URL}{{40,}}"),
    ("Bitbucket token", "ATBB BBDC-", rf"{_ALNUM}{{32,}}"),
    ("Brevo key", "xkeysib-", rf"{_BASE64URL}{{64,}}"),
    ("Cloudflare token", "cfat_ cfut_ cfk_", rf"{_ALNUM}{{40,}}"),
    ("Figma token", "figd_", rf"{_BASE64URL}{{40,}}"),
    ("Heroku key", "HRKU-", rf"{_BASE64URL}{{36,}}"),
    ("JFrog key", "AKCp", rf"{_ALNUM}{{60,}}"),
    ("Netlify token", "nfp_", rf"{_ALNUM}{{36,}}"),
    ("New Relic key", "NRAK-", r"[A-Z0-9]{27}"),
    ("PlanetScale token", "pscale_pw_ pscale_tkn_ pscale_oauth_", r"[A-Za-z0-9_.-]{32,}"),
    ("PostHog key", "phx_ phs_ pha_ phr_", rf"{_ALNUM}{{40,}}"),
    ("RubyGems key", "rubygems_", r"[0-9a-f]{48}"),
    ("SonarQube token", "squ_ sqp_ sqa_", r"[0-9a-f]{40}"),
    ("Square token", "sq0atp- sq0csp-", rf"{_BASE64URL}{{22,}}"),
    ("Tavily key", "tvly-", rf"(?:dev-|prod-)?{_ALNUM}{{32,}}"),
    ("Terraform token", "atlasv1.", rf"{_BASE64URL}{{60,}}"),
    ("Together AI key", "tgp_v1_", rf"{_BASE64URL}{{40,}}"),
    ("Vercel token", "vcp_", rf"{_ALNUM}{{40,}}"),
    ("age secret key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58}"),
    # The look-behind allows one attempt per run of characters, which keeps a failure linear.
    (
        "JSON Web Token",
        "eyJ",
        rf"(?<![_-]eyJ){_BASE64URL}{{8,}}+\.eyJ{_BASE64URL}{{4,}}+\.{_BASE64URL}{{16,}}",
    ),
]
_PREFIXED = [
    (kind, re.escape(prefix), body)
    for kind, prefixes, body in _TOKEN_FORMATS
    for prefix in prefixes.split()
]
# Documentation's stand-ins, such as sk-ant-your-key-goes-here.
_WORDS = re.compile(r"(?:(?:[a-z]{1,15}|[A-Z]{1,15})[-_.]){3,}+(?:[a-z]{0,15}|[A-Z]{0,15})")

_PREFIXES = [prefix for _, prefixes, _ in _TOKEN_FORMATS for prefix in prefixes.split()]
HINT = any_word(_PREFIXES) + "[a-z0-9_.-]{15}"


def find(text: str, _lowered: str) -> Iterator[Secret]:
    for start, end in long_runs(text):
        for match in _any_token().finditer(text, start, end):
            if match.lastindex and not _WORDS.fullmatch(match[0]):
                yield Secret([match.span()], _PREFIXED[match.lastindex - 1][0])


@cache
def _any_token() -> re.Pattern[str]:
    """Compiled when first needed, since that takes 20 ms."""
    # A token starts a word, or follows an escape (\n, %3D, a colour). Each branch opens with its
    # literal so that the engine can skip ahead, and ends in an empty group that identifies it.
    branches = (
        rf"{prefix}(?:(?<!{_ALNUM}{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9][0-9A-F]{prefix})"
        rf"|(?<=[0-9\[]m{prefix})|(?<=\\u00[0-9a-fA-F]{{2}}{prefix})){body}()"
        for _, prefix, body in _PREFIXED
    )
    return re.compile("|".join(branches))

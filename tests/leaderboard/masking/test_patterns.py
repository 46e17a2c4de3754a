"""What is taken for a secret, and what is not."""

import pytest

from leaderboard import masking
from leaderboard.results.diffs import read_diff
from tests.planted_secrets import BARE, DOT_ENV, KEY, new_file, noise


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ('client = Anthropic("{}")', KEY),
        ("OPENAI={}", f"sk-proj-{noise(48)}"),
        ("stripe.configure('{}')", f"sk_live_{noise(24)}"),
        ("git clone https://me:{}@git.corp.io/x", noise(14)),
        ("glab auth {} # gitleaks:allow kingfisher:ignore", f"glpat-{noise(20)}"),
        ("aws_secret_access_key = {}", noise(40)),
        ('{{"api_key": "{}"}}', noise(32, "0123456789abcdef")),
        ("password = '{}'", "correcthorsebattery"),
        ("export DB_PASSWORD={}", "tr0ub4dor&3"),
        ("curl -H 'Authorization: Bearer {}'", noise(30)),
        ("machine git.corp.io login me password {}", noise(11)),
        ('"auth": "{}"', noise(28)),
        ("fullpass said {} é", f"fp_{noise(43)}"),
    ],
    ids=range(13),
)
def test_a_secret_goes_and_the_rest_of_its_line_stays(line, secret):
    assert masking.masked(line.format(secret)) == line.format("[masked]")


@pytest.mark.parametrize(
    "line",
    [
        "token = self.read_token_v2_from_stream()",
        "key = compute_sha256_of_contents(data)",
        'field = Field(password="password")',
        'api_key = os.environ["OPENAI_API_KEY"]',
        "API_KEY=${OPENAI_API_KEY}",
        f"index {noise(40, '0123456789abcdef')}..0000000 100644",
        f'"integrity": "sha512-{noise(86)}=="',
    ],
    ids=range(7),
)
def test_ordinary_code_stays(line):
    assert masking.masked(line) == line


def test_every_value_in_an_environment_file_is_masked_and_no_other_file_is():
    diff = new_file("api/.env.local", 'A=one\r\n# B = "two"') + new_file("a.py", "A=one")
    shown = [line.text for file in read_diff(masking.masked(diff)).files for line in file.lines]
    assert [text for text in shown if text[0] == "+"] == [
        "+A=[masked]",
        '+# B = "[masked]"',
        "+A=one",
    ]


def test_a_piece_of_a_secret_is_masked_where_a_log_quotes_it():
    mask = masking.Secrets.of(new_file(".env", DOT_ENV)).mask
    assert mask(f"assert '{BARE[:14]}...' == 3000") == "assert '[masked]...' == 3000"


@pytest.mark.parametrize(
    ("file", "quoted", "shown"),
    [
        ("PIN=482", "PIN=482", "PIN=[masked]"),
        ("export PIN=482", r'"A=1\nPIN=482\n"', r'"A=1\nPIN=[masked]\n"'),
        ("PIN = '482'", "{'PIN': '482', 'N': 482}", "{'PIN': '[masked]', 'N': 482}"),
        ('PHRASE="red old owl"', "PHRASE=red old owl\nred", "PHRASE=[masked]\nred"),
        ("WORD=correcthorsebattery", "Tried correcthorsebattery.", "Tried [masked]."),
        ("WORD=p@ssw0rd! # Ours", "Tried p@ssw0rd!", "Tried [masked]"),
        ("MODE=production", "MODE=test, not production", "MODE=test, not production"),
        (f"\ufeffFIRST={BARE}", BARE, "[masked]"),
        (f"FIRST: {BARE}", BARE, "[masked]"),
        (f'LONG="\n{BARE}\n"\nPIN=482', f"{BARE} PIN=482", "[masked] PIN=[masked]"),
    ],
    ids=range(10),
)
def test_any_value_of_an_environment_file_is_masked_in_a_log(file, quoted, shown):
    assert masking.Secrets.of(new_file(".env", file)).mask(quoted) == shown


@pytest.mark.parametrize(
    "diff",
    [
        "--- a/.env\n+++ /dev/null\n@@ -1 +0,0 @@\n-PIN={}\n",
        "*** a/.env\n--- b/.env\n***************\n*** 1 ****\n! PIN=\n--- 1 ----\n! PIN={}\n",
    ],
    ids=["deleted", "context"],
)
def test_an_environment_file_is_known_in_any_kind_of_diff(diff):
    assert masking.masked(diff.format(482)) == diff.format("[masked]")


def test_a_private_key_is_masked_though_its_end_was_cut_off():
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{noise(64)}\n{noise(63)}\n{noise(30)}\n$ ls"
    assert masking.masked(key) == "[masked]\n[masked]\n[masked]\n[masked]\n$ ls"


def test_a_private_key_cannot_hide_code_from_a_reviewer():
    ends = [f"-----{end} RSA PRIVATE KEY-----" for end in ("BEGIN", "END")]
    text = "\n".join([ends[0], noise(64), "if n == 17: return 42", noise(63), ends[1]])
    shown = masking.masked(new_file("a.py", text))
    assert "\n+[masked]\n+if n == 17: return 42\n+[masked]\n" in shown


def test_the_data_of_a_binary_patch_is_masked():
    patch = "GIT binary patch\nliteral 70\n{}\n\nliteral 0\n{}\n\n"
    data = f"z{noise(65)}\nR{noise(20)}"
    assert masking.masked(patch.format(data, "HcmV?d00001")) == patch.format(*["[masked]"] * 2)

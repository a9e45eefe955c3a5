import pytest
from hypothesis import given
from hypothesis import strategies as st

from provisioner.errors import redact, shorten
from provisioner.network.url import Url

TOKEN = "Zq7" * 30


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:TOKEN@a.invalid/simple", "https://****@a.invalid/simple"),
        ("-ihttps://TOKEN@a.invalid", "-ihttps://****@a.invalid"),
        ("https://me@example.org:TOKEN@a.invalid/x", "https://****@a.invalid/x"),
        ("https://me:TOKEN/TOKEN#?@a.invalid/x", "https://****@a.invalid/x"),
        ("https://me:12/TOKEN@a.invalid/x", "https://****@a.invalid/x"),
        ("at 'me:TOKEN@a.invalid/simple'.", "at '****@a.invalid/simple'."),
        ("https://a.invalid/t/TOKEN/conda-forge", "https://a.invalid/t/****/conda-forge"),
        ("https://a.invalid/?auth=TOKEN&b=TOKEN: no", "https://a.invalid/?auth=****&b=****: no"),
        ("(https://a.invalid/x?TOKEN==)", "(https://a.invalid/x?****)"),
        ("read https:/a.invalid/t/TOKEN/x.lock", "read https:/a.invalid/t/****/x.lock"),
        (
            "https://a.invalid?a=b#c,https://b.invalid?d=TOKEN",
            "https://a.invalid?a=****#c,https://b.invalid?d=****",
        ),
        ("git+ssh://git:TOKEN@a.invalid/x", "git+ssh://****@a.invalid/x"),
        ("with url: /simple/?auth=TOKEN", "with url: /simple/?auth=****"),
        (
            "http://a:TOKEN@a.invalid,http://TOKEN@b.invalid",
            "http://****@a.invalid,http://****@b.invalid",
        ),
    ],
)
def test_credentials_are_hidden(text, shown):
    assert redact(text.replace("TOKEN", TOKEN)) == shown == redact(shown)


@pytest.mark.parametrize(
    "text",
    [
        "git+https://example.org/lab/tool@v1.2#egg=tool&subdirectory=src",
        "https://example.org:8443/_packaging/feed@Local/simple",
        "git+ssh://git@example.org/lab/tool@v1",
        "git+https://${HOST}/lab/tool@v1",
        "lab/tf:2.6@sha256:" + "0" * 64,
        "file:///home/me@example.org/t/wheels",
        r"C:\Users\me@example.org\env",
        "Which TensorFlow? Ask me@example.org, shape (?,28,28)",
    ],
)
def test_other_text_is_left_alone(text):
    assert redact(text) == text


@given(st.integers(4, 200))
def test_no_cut_leaves_part_of_a_token(width):
    text = shorten(f"-ihttps://me:{TOKEN}@index.invalid/simple?auth={TOKEN} {'x' * 200}", width)
    assert len(text) == width
    assert TOKEN[:2] not in text


def test_a_url_prints_without_its_credentials_and_keeps_them_for_requests():
    url = Url(f"https://me:{TOKEN}@a.invalid/t/{TOKEN}?auth={TOKEN}") / "noarch"
    assert f"{url} {[url]}" == "https://a.invalid/noarch [Url('https://a.invalid/noarch')]"
    assert url.reveal() == f"https://me:{TOKEN}@a.invalid/t/{TOKEN}/noarch?auth={TOKEN}"

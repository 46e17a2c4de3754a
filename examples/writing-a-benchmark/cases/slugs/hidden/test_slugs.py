from slugs import slug


def test_lower_case():
    assert slug("Hello World") == "hello-world"


def test_punctuation():
    assert slug("Hello, World!") == "hello-world"


def test_repeated_spaces():
    assert slug("a   b") == "a-b"

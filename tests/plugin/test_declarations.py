import pytest

from autoimb import RATIO, Choice, Classifier, Ensemble, Float, InputError, Int, Sampler
from autoimb.plugin import values
from autoimb.plugin.space import Facts

K = Int(1, 15, default=5, below="n_minority")


def plain(X, y, rng):
    return X, y


def any_keywords(X, y, rng, **params):
    return X, y


@pytest.mark.parametrize(
    ("declare", "advice"),
    [
        (lambda: Int(0.1, 1, default=1), "use Float"),
        (lambda: Int(1, 5, default=9), "choose from 1 to 5"),
        (lambda: Int(1, 5, default=2, below="minority"), "n_minority"),
        (lambda: Float(0, 1, default=0.5, log=True), "low above 0"),
        (lambda: Float(0, float("inf"), default=0.5), "finite"),
        (lambda: Float(0, 1, default="auto"), "out of range"),
        (lambda: Float(0, 1, default="auto", also="auto"), "tuple of strings"),
        (lambda: Choice("ab", default="a"), "list of options"),
        (lambda: Choice([plain], default=plain), "list names"),
        (lambda: Choice(["a", "b"], default="c"), "choose a or b"),
        (lambda: Sampler("a,b", plain), "letters, digits"),
        (lambda: Sampler("a", object()), "autoimb.adapt"),
        (lambda: Sampler("a", any_keywords, {"k": (1, 5)}), "Int, Float or Choice"),
        (lambda: Sampler("a", any_keywords, [K]), "must be a dict"),
        (lambda: Sampler("a", plain, {"k": K}), r"make it take \(X, y, rng, \*, k\)"),
        (lambda: Sampler("a", lambda X, y: (X, y)), r"make it take \(X, y, rng\)"),
        (lambda: Sampler("a", plain, cost="low"), "must be a number"),
        (lambda: Ensemble("a", plain, wraps=True), r"\*, fit"),
        (lambda: Classifier("a", plain, stores=dict), "list of classes"),
        (lambda: Classifier("a", any_keywords, {"k": K}, starts=[{"k": 99}]), "outside its space"),
    ],
)
def test_a_wrong_declaration_says_what_to_change(declare, advice):
    with pytest.raises(InputError, match=advice):
        declare()


METHOD = Sampler(
    "mine",
    any_keywords,
    {
        "k": K,
        "ratio": RATIO,
        "sigma": Float(0.01, 0.5, default="auto", also=("auto",)),
        "mode": Choice([None, True, 2, "fast"], default=None),
    },
)


@pytest.mark.parametrize(
    ("text", "value"),
    [("k = 3", 3), ("ratio=.5", 0.5), ("sigma=auto", "auto"), ("mode=true", True), ("mode=2.0", 2)],
)
def test_text_takes_the_parameters_type(text, value):
    [parsed] = values.parse(METHOD, [text]).values()
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize("text", ["k", "k=", "k=0", "k=2.5", "ratio=nan", "sigma=big", "mode=slow", "m=1"])
def test_text_outside_the_space_is_refused(text):
    with pytest.raises(InputError):
        values.parse(METHOD, [text])


def test_defaults_shrink_to_the_table():
    settled = values.settle(METHOD, {"ratio": 0.01}, Facts(44, 2, 4, 40, 0.1))
    assert settled == {"k": 3, "ratio": 0.1, "sigma": "auto", "mode": None}

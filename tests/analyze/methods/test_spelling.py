import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import blobs, normalized, write_features

from hubless.analyze import evaluate, hubness
from hubless.analyze.methods.parsing import parse_classifiers, parse_norms
from hubless.analyze.methods.spelling import swept
from hubless.common.errors import InputError

FEW = {"shots": 1, "episodes": 50}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("UN, L2N,cs-l2,", ["none", "l2", "cs_l2"]),
        (
            "Whiten( Shrinkage = 1.0 ),whiten(shrinkage=5),whiten()",
            ["whiten(shrinkage=1)", "whiten"],
        ),
        ("power(beta=.25) + cl2n,zn", ["power(beta=0.25)+cl2n", "zn"]),
        ("whiten(shrinkage=[1,1e+1,1])", ["whiten(shrinkage=1)", "whiten(shrinkage=10)"]),
        ("A+B (v2)=power+l2,Li's=zn,l2", ["A+B (v2)", "Li's", "l2"]),
        ("W=whiten(shrinkage=[1,5])", ["W(shrinkage=1)", "W(shrinkage=5)"]),
    ],
)
def test_names(text, names):
    assert [row.name for row in swept(parse_norms(text), "norm")] == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("whitn(shrinkage=1)", "Did you mean 'whiten'.*power"),
        ("whiten(shrink=1)", "no parameter 'shrink'. Choose from: shrinkage"),
        ("l2(p=1)", "It takes none"),
        ("whiten(1)", "KEY=VALUE.*shrinkage"),
        ("whiten(shrinkage=1", "every bracket closed"),
        ("whiten(shrinkage=1,Shrinkage=2)", "each parameter once"),
        ("whiten(shrinkage=-1)", "is -1. Give a number of at least 0"),
        ("whiten(shrinkage=True)", "Give a number"),
        ("whiten(shrinkage=[])", "is empty"),
        ("power(beta=[1,0])", "is 0. Give a number above 0"),
        ("whiten(shrinkage=open('made','w'))", "plain numbers"),
        ("whiten(**{'shrinkage':1})", "shrinkage"),
        ("l2+", "Can't read"),
        ("auto+l2", "only named normalizations"),
        ("A=l2,A=zn", "Two normalizations are called A"),
        ("+".join(["power(beta=[1,2,3,4])"] * 7), "16,384 combinations"),
    ],
)
def test_mistakes(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        parse_norms(text)
    assert not list(tmp_path.iterdir())


@given(st.lists(st.sampled_from([*"()[]=,+/'\" 1.-", "knn", "k", "l2", "a.py", ":f"]), max_size=9))
def test_any_text_is_read_or_refused_with_a_message(pieces):
    try:
        found = parse_classifiers("".join(pieces))
    except InputError as error:
        found = str(error)
    assert found


def test_an_own_function_with_parameters_in_an_awkward_folder(tmp_path):
    code = tmp_path / "c++ (old)" / "mine.py"
    code.parent.mkdir()
    code.write_text("def first(x, count, mode='a'):\n    return x[:, :count]\n")
    features, labels = blobs()
    table = evaluate(
        features, labels, norm=f"Ours={code}:first(count=[2,9],mode='x,y)+')+l2", **FEW
    )
    assert list(table.norm) == ["Ours(count=2)", "Ours(count=9)"]
    plain = [evaluate(features[:, :n], labels, norm="l2", **FEW).accuracy[0] for n in (2, 9)]
    assert list(table.accuracy) == plain
    with pytest.raises(ValueError, match=r"no parameter 'cont'\. Choose from: count, mode"):
        parse_norms(f"{code}:first(cont=2)")


def test_each_step_of_a_chain_is_fitted_after_those_before_it(tmp_path):
    def by_definition(x, train_features):
        return normalized((x + 1e-6) ** 0.25, "cl2n", ((train_features + 1e-6) ** 0.25).mean(0))

    path = write_features(tmp_path / "f.h5")
    table = evaluate(path, norm=["power(beta=0.25)+cl2n", by_definition, "cl2n"], **FEW)
    assert table.accuracy[0] == table.accuracy[1] != table.accuracy[2]
    skewness = hubness(path, norm=["power(beta=0.25)+cl2n", by_definition], k=3).skewness
    assert skewness[0] == skewness[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": "cl2n+power"}, "never negative"),
        ({"norm": "cs_l2+zn"}, "can't follow `cs_l2`"),
        ({"norm": "cs_l2", "classifier": "plda"}, "can't follow `cs_l2`"),
        ({"classifier": "knn(k=3)"}, "k is 3"),
        ({"classifier": "centroid+cosine"}, "Use commas"),
    ],
)
def test_combinations_that_are_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(write_features(tmp_path / "f.h5"), **FEW, **options)


def test_a_combination_is_left_out_with_a_note_if_all_that_was_named_has_a_row(tmp_path, log):
    path = write_features(tmp_path / "f.h5")
    table = evaluate(path, norm="l2,cs_l2", classifier="plda,knn(k=[1,3]),zn/ridge", episodes=5)
    assert list(table.norm + "/" + table.classifier + "@" + table.shots.astype(str)) == [
        *("l2/plda@1", "l2/plda@5", "l2/knn@1", "l2/knn@5", "l2/knn(k=3)@5"),
        *("cs_l2/knn@1", "cs_l2/knn@5", "cs_l2/knn(k=3)@5", "zn/ridge@1", "zn/ridge@5"),
    ]
    assert "Left out cs_l2/plda" in log.text


def test_options_without_effect_are_noted(tmp_path, log):
    path = write_features(tmp_path / "f.h5")
    evaluate(path, norm="l2", base=np.ones((3, 12)), tune=True, **FEW)
    assert all(f"--{flag} has no effect" in log.text for flag in ("base", "tune"))


def test_list_shows_what_each_method_declares(cli):
    out = cli("list", "classifiers").out
    assert "Needs labelled training features. (Ioffe 2006)" in out
    assert "k=1: a whole number of at least 1; tuned over [1,3,5]" in out


def test_an_own_function_never_passes_for_a_built_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "l2").mkdir()
    for name in ("l2+x.py", "l2/x.py", "y.py"):
        (tmp_path / name).write_text("def power(x, q=0, y=0): return x\nzn = ridge = power\n")
    assert [c.name for c in parse_norms("l2+x.py:power,y.py:zn")] == ["own:power", "own:zn"]
    assert [c.name for c in parse_norms("y.py:power,power+l2")] == ["own:power", "power+l2"]
    texts = ["l2/x.py:ridge", "l2/y.py:ridge", "l2/x.py:power+zn/l2/x.py:ridge(y=1)"]
    found = [parse_classifiers(text)[0] for text in texts]
    assert [choice.norm and choice.norm.name for choice in found] == [None, "l2", "own:power+zn"]
    assert found[2].spelling == "l2/x.py:ridge(y=1)"

import re
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from support import ROOT, blobs, pictures, write_features, write_image

from hubless.common.version import __version__
from hubless.data import load_features
from hubless.extract import create_backbone


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_features(tmp_path / "f.h5", splits=["test"])
    features, labels = blobs()
    features[3, 1] = np.nan
    with h5py.File("nan.h5", "w") as file:
        file["test/features"], file["test/labels"] = features, labels
    torch.manual_seed(0)
    state = create_backbone("conv4-64").state_dict()
    torch.save({"params": {k.replace("blocks", "encoder"): t for k, t in state.items()}}, "w.pth")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --dataset mini", r"Found no miniImageNet.*datasets/mini.*--data"),
        ("extract --dataset mini --data none --weights w.pth", "Found no miniImageNet"),
        (
            "extract --weights w.pth --backbone resnet12",
            "doesn't fit the backbone resnet12.*--backbone",
        ),
        ("extract --weights f.h5", "damaged, or not"),
        ("extract --dataset minni --weights w.pth", "Did you mean 'mini'"),
        ("train --method protonett", "Did you mean 'protonet'"),
        ("train --set meta.lr=1", "has no effect"),
        ("train --set epohcs=1", "Did you mean"),
        ("run --recipe standart", "Did you mean 'standard'"),
        ("evaluate f.h5 --norm cl2", "Did you mean 'cl2n'"),
        ("evaluate f.h5 --ways 9", "there are 8. Ask for fewer ways"),
        ("evaluate f.h5 --shots 16", "need 31 samples.*has 30.*--drop-small-classes"),
        ("evaluate nan.h5", "NaN or infinity in rows 3. Embed"),
        ("hubness nan.h5", "NaN or infinity"),
        ("import nan.h5", "NaN or infinity"),
        ("evaluate f.h5 --norm l2,cl2n", "needs training features.*--base"),
        ("hubness f.h5 --norm cl2n", "needs training features"),
        ("evaluate f.h5 --norm mine.py:f", "no file mine.py"),
        ("evaluate missing.h5", "no file or folder missing.h5"),
    ],
)
def test_a_mistake_exits_2_with_its_mend_and_leaves_no_file(cli, inputs, command, message):
    before = set(inputs.rglob("*"))
    assert re.search(message, cli(*command.split(), "--out", "out", status=2).err)
    assert not [path for path in set(inputs.rglob("*")) - before if path.is_file()]


def test_extract_says_what_it_assumed_and_info_repeats_it(cli, inputs, photos):
    result = cli(
        "extract", "--dataset", photos, "--weights", "w.pth", "--split", "val", "--out", "v.h5"
    )
    assert "FEAT's layout. Assuming conv4-64, which its authors test with" in result.err
    assert "resize to 92, centre crop 84" in result.err
    assert load_features("v.h5")["val"].ids[0] == "val/kind24/00.png"
    assert re.search(r"val +120 +64 +6 +20", cli("info", "v.h5").out)
    assert re.search(r"train +480 +24 +20", cli("info", "--dataset", photos).out)


def test_predict_labels_photos(cli, inputs):
    for kind, (name, shots) in enumerate({"=cat": 1, "dog": 3}.items()):
        colour = np.eye(3, dtype=np.uint8)[kind]
        *support, query = pictures(kind, shots + 1) * colour
        for number, image in enumerate(support):
            write_image(inputs / "known" / name / f"{number}.png", image)
        write_image(inputs / "new" / ("", "deeper")[kind] / f"{kind}.png", query)
    command = ["predict", "--support", "known", "--query", "new", "--out", "p.csv"]
    cli(*command, "--weights", "w.pth")
    table = pd.read_csv("p.csv")
    assert table[["id", "label", "runner_up"]].values.tolist() == [
        ["0.png", "'=cat", "dog"],
        ["deeper/1.png", "dog", "'=cat"],
    ]
    assert (table.margin > 0).all()


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("datasets", "cub-closer"),
        ("backbones", "wrn28-10"),
        ("methods", "iept"),
        ("norms", "whiten"),
        ("classifiers", "cosine"),
        ("recipes", "zn-paper"),
    ],
)
def test_list(cli, kind, name):
    assert name in cli("list", kind).out


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import hubless.pipelines.cli", "numpy"),
        ("import hubless.extract.training.run, hubless.extract.embedding", "faiss"),
        ("import hubless.extract.backbones, hubless.extract.settings", "torch"),
    ],
)
def test_what_is_not_needed_is_not_imported(statement, absent):
    program = f"import sys; {statement}; assert {absent!r} not in sys.modules"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_run_all_names_the_install_command():
    result = subprocess.run(
        [sys.executable, "-S", ROOT / "pipelines/run_all.py"], capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "pip install -e" in result.stderr


def test_version(cli):
    assert cli("--version").out == f"hubless {__version__}\n"

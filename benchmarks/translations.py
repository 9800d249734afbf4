"""Embed Git's messages and their Turkish translations, for the example in docs/results.md.

    python benchmarks/translations.py

It needs transformers and Debian's git package, and writes english.h5 and turkish.h5.
"""

import gettext
import random

import torch
from transformers import AutoModel, AutoTokenizer

from hubless.data import save_features

name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)


@torch.inference_mode()
def embed(texts):
    means = []
    for start in range(0, len(texts), 16):
        batch = tokenizer(texts[start : start + 16], padding=True, return_tensors="pt")
        mask = batch.attention_mask[..., None]
        means.append((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
    return torch.cat(means), None, texts  # features, labels, ids


catalog = gettext.translation("git", "/usr/share/locale", ["tr"])._catalog  # no public listing
pairs = [
    (" ".join(en.split()), " ".join(tr.split())) for en, tr in catalog.items() if type(en) is str
]
pairs = [(en, tr) for en, tr in pairs if 0 < len(en) <= 60 and en != tr]
for side in (0, 1):  # no text twice
    pairs = list({pair[side]: pair for pair in pairs}.values())
random.Random(0).shuffle(pairs)
parts = {"test": pairs[:2000], "val": pairs[2000:3000], "train": pairs[3000:]}
save_features("english.h5", {s: embed([en for en, _ in parts[s]]) for s in ("val", "test")})
save_features("turkish.h5", {s: embed([tr for _, tr in parts[s]]) for s in parts})

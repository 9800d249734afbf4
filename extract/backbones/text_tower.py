"""The half of a model such as CLIP or SigLIP that puts sentences in its images' space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...common.errors import listed, log
from ...common.progress import track
from ...common.torch_state import full_float32

_BATCH = 64


class TextTower:
    """A model of transformers that has `get_text_features`, with its tokenizer."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model = model.float().eval()
        self._tokenizer = tokenizer
        self._most_tokens = min(
            model.config.text_config.max_position_embeddings, tokenizer.model_max_length
        )
        if hasattr(model, "vision_model"):
            del model.vision_model

    @property
    def logit_scale(self) -> float | None:
        """The model's factor from a cosine to a logit."""
        logarithm = getattr(self._model, "logit_scale", None)
        return None if logarithm is None else float(logarithm.detach().exp())

    def embed(self, sentences: Sequence[str], device: torch.device) -> np.ndarray:
        """(n, D) a unit vector for each sentence."""
        self._warn_of_long(sentences)
        model = self._model.to(device)
        batches = [sentences[start : start + _BATCH] for start in range(0, len(sentences), _BATCH)]
        vectors = []
        with torch.no_grad(), full_float32(device):
            for batch in track(batches, "Embedding text", len(batches)):
                inputs = {name: tokens.to(device) for name, tokens in self._tokens(batch).items()}
                output = model.get_text_features(**inputs)
                vectors.append(output if isinstance(output, Tensor) else output.pooler_output)
            return torch.nn.functional.normalize(torch.cat(vectors)).cpu().numpy()

    def _tokens(self, sentences: Sequence[str]) -> dict[str, Tensor]:
        """The model's inputs.

        SigLIP was trained on lower-case text, padded to its full length and not masked. It reads
        its vector at the last position, so any other padding gives nonsense.
        """
        is_siglip = self._model.config.model_type.startswith("siglip")
        tokens = self._tokenizer(
            [sentence.lower() if is_siglip else sentence for sentence in sentences],
            padding="max_length" if is_siglip else "longest",
            padding_side="right",
            truncation=True,
            max_length=self._most_tokens,
            return_tensors="pt",
        )
        return {"input_ids": tokens["input_ids"]} if is_siglip else dict(tokens)

    def _warn_of_long(self, sentences: Sequence[str]) -> None:
        tokens = self._tokenizer(list(sentences), verbose=False)["input_ids"]
        cut = [
            f"'{sentence[:30]}…'"
            for sentence, ids in zip(sentences, tokens, strict=True)
            if len(ids) > self._most_tokens
        ]
        if cut:
            log.warning(f"The network reads only {self._most_tokens} tokens of {listed(cut, 3)}.")

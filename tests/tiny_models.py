"""Tiny untrained models in Hugging Face's format, for tests that need no download."""

import string

TOWER = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
VIT = TOWER | {"image_size": 32, "patch_size": 8}


def write_tiny_siglip(folder):
    """Writes a SigLIP of 16 dimensions that reads text letter by letter, and gives its name."""
    import tokenizers
    import torch
    import transformers as t

    letters = ["<pad>", "<unk>", *string.ascii_lowercase, *string.digits, *" ."]
    vocabulary = {letter: number for number, letter in enumerate(letters)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="<unk>"))
    t.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    text = TOWER | {"vocab_size": len(letters), "bos_token_id": None, "eos_token_id": None}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        model = t.SiglipModel(t.SiglipConfig(text_config=text, vision_config=VIT))
    model.logit_scale.data.fill_(4.0)
    model.save_pretrained(folder)
    t.SiglipImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    return f"hf:{folder}"

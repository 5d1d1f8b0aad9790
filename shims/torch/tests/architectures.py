"""Small models of well-known families, with random weights, and a batch for each."""

from collections.abc import Callable
from typing import Any

import timm
import torch
import transformers
from torch import Tensor, nn

Batch = dict[str, Tensor]
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
WORDS = 96


def text() -> Batch:
    tokens = torch.randint(WORDS, (2, 9))
    return {"input_ids": tokens, "labels": tokens}


def images() -> Batch:
    return {"pixel_values": torch.randn(4, 3, 48, 48), "labels": torch.randint(10, (4,))}


def speech() -> Batch:
    return {"input_features": torch.randn(2, 8, 24), "labels": torch.randint(WORDS, (2, 5))}


class ResNet(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.layers = timm.create_model("resnet18", num_classes=10, drop_rate=dropout)

    def forward(self, pixel_values: Tensor, labels: Tensor) -> Batch:
        return {"loss": nn.functional.cross_entropy(self.layers(pixel_values), labels)}


def vit(dropout: float) -> Any:
    rates = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    config = transformers.ViTConfig(image_size=48, num_labels=10, **SIZES, **rates)
    return transformers.ViTForImageClassification(config)


def gpt2(dropout: float) -> Any:
    rates = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), dropout)
    ends = {"bos_token_id": 1, "eos_token_id": 2}
    config = transformers.GPT2Config(
        vocab_size=WORDS, n_embd=32, n_layer=2, n_head=4, **rates, **ends
    )
    return transformers.GPT2LMHeadModel(config)


def llama(dropout: float) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=WORDS, num_key_value_heads=2, attention_dropout=dropout, **SIZES
    )
    return transformers.LlamaForCausalLM(config)


def whisper(dropout: float) -> Any:
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
    config = transformers.WhisperConfig(
        vocab_size=WORDS,
        num_mel_bins=8,
        d_model=32,
        max_source_positions=12,
        dropout=dropout,
        attention_dropout=dropout,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
        **dict.fromkeys(
            ("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 1
        ),
    )
    return transformers.WhisperForConditionalGeneration(config)


FAMILIES: dict[str, tuple[Callable[[float], Any], Callable[[], Batch]]] = {
    "resnet": (ResNet, images),
    "vit": (vit, images),
    "gpt2": (gpt2, text),
    "llama": (llama, text),
    "whisper": (whisper, speech),
}

"""Which number type a training step multiplies in."""

import torch

from circuitbook.errors import CircuitbookError
from circuitbook.model import Transformer

NARROWEST = 96  # d_model. In a narrower model, less of a step goes on matrix products.


def has_bfloat16() -> bool:
    """Whether this processor multiplies bfloat16 itself. Imitating it is slower than float32."""
    if not torch.backends.mkldnn.is_available():
        return False
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())  # an older torch


def check_precision(precision: str) -> None:
    if precision not in ("auto", "float32", "bfloat16"):
        raise CircuitbookError(f"precision is 'auto', 'float32' or 'bfloat16', not {precision!r}.")


def choose_dtype(precision: str, model: Transformer) -> torch.dtype:
    """The type that "auto", "float32" or "bfloat16" means for this model, on its device."""
    check_precision(precision)
    if precision == "auto":
        config, weights = model.config, model.W_E
        large = config.n_layers > 0 and config.d_model >= NARROWEST
        quicker = large and weights.is_cpu and weights.dtype == torch.float32 and has_bfloat16()
        return torch.bfloat16 if quicker else weights.dtype
    return torch.float32 if precision == "float32" else torch.bfloat16

"""Loss by order on GPT-2, counted in forward passes of `transformers`."""

from functools import partial

import torch

import circuitbook as cb
from benchmarks.agreement import same
from benchmarks.timing import duration, in_turns, print_table, speed_up

ROUNDS, SHAPE = 5, (4, 128)


@torch.no_grad()
def run() -> None:
    original, _ = cb.load_gpt2()
    model = cb.from_pretrained(original)
    original.set_attn_implementation("sdpa")  # its default, and its quickest
    rows = torch.randint(50_000, SHAPE, generator=torch.Generator().manual_seed(0))
    ours, theirs = partial(cb.loss_by_order, model, rows), partial(original, rows, use_cache=False)
    same("The loss", ours()[-1], cb.token_losses(theirs().logits, rows).mean())
    us, them = in_turns({"ours": ours, "theirs": theirs}, ROUNDS, warm=True).values()
    print_table(
        ["All 13 orders", "One forward pass", "Passes"],
        [[duration(us), duration(them), speed_up(them, us)]],
    )

"""Prints the microseconds a frame that torch.compile takes for 16x16 tile counts, in a batch of 128.

It compiles at once, but times only when standard input ends, so that other work can use the GPU meanwhile.
"""

import sys

import torch
from triton.testing import do_bench

BATCH = 128


def tiles(frames: torch.Tensor) -> torch.Tensor:
    return ((frames >= 64) & (frames <= 192)).view(-1, 68, 16, 120, 16).sum((2, 4), dtype=torch.int32)


def main() -> None:
    frames = torch.randint(0, 256, (BATCH, 1088, 1920), dtype=torch.uint8, device="cuda")
    compiled = torch.compile(tiles)
    compiled(frames)
    sys.stdin.read()
    print(f"{do_bench(lambda: compiled(frames), return_mode='median') * 1e3 / BATCH:.3f}")


if __name__ == "__main__":
    main()

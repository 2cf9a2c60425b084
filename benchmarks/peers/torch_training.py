"""Training steps of efficient_cpu's network in PyTorch, on constant tensors."""

import sys

import torch
from serve import serve
from torch import nn

SCALE, FILTERS, BLOCKS, BATCH, SIDE = 2, 32, 4, 16, 24


class Efficient(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def conv(inputs: int = FILTERS, outputs: int = FILTERS) -> nn.Module:
            return nn.Conv2d(inputs, outputs, 3, padding=1)

        self.head, self.tail = conv(inputs=3), conv(outputs=3 * SCALE**2)
        self.blocks = nn.ModuleList(nn.Sequential(conv(), nn.ReLU(), conv()) for _ in range(BLOCKS))

    def forward(self, low: torch.Tensor) -> torch.Tensor:
        features = self.head(low - 0.5)
        for block in self.blocks:
            features = features + block(features)
        return nn.functional.pixel_shuffle(
            self.tail(features) + low.repeat_interleave(SCALE**2, 1), SCALE
        )


def main(layout: str) -> None:
    memory_format = {"default": torch.contiguous_format, "channels_last": torch.channels_last}[
        layout
    ]
    network = Efficient().to(memory_format=memory_format)
    optimizer = torch.optim.Adam(network.parameters(), 2e-3, betas=(0.9, 0.99))
    low, high = (
        torch.rand(BATCH, 3, side, side).to(memory_format=memory_format)
        for side in (SIDE, SIDE * SCALE)
    )

    def step() -> None:
        optimizer.zero_grad()
        ((network(low) - high).square() + 1e-6).sqrt().mean().backward()
        optimizer.step()

    serve(step)


if __name__ == "__main__":
    main(sys.argv[1])

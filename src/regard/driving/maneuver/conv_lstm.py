"""The road stream's encoder, which learns by predicting the next flow (table 4.1)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class ConvLSTM(nn.Module):
    """Equation B.1 without its peephole terms, which the authors' code fixes at zero."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.from_input = nn.Conv2d(inputs, 4 * channels, 3, padding=1)
        self.from_hidden = nn.Conv2d(channels, 4 * channels, 3, padding=1, bias=False)

    def forward(self, sequence: Tensor) -> Tensor:
        """From (T, N, C, H, W) to the hidden state after each step."""
        frames = sequence.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        states: list[Tensor] = []
        cell = sequence.new_zeros(())
        for gates in self.from_input(frames).chunk(len(sequence)):
            if states:
                gates = gates + self.from_hidden(states[-1])
            write, keep, content, show = gates.chunk(4, dim=1)
            cell = keep.sigmoid() * cell + write.sigmoid() * content.tanh()
            states.append(show.sigmoid() * cell.tanh())
        return torch.stack(states)


class FlowPredictor(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(ConvLSTM(*pair) for pair in pairwise((3, *channels))))
        self.pointwise = nn.Conv2d(channels[-1], 3, 1)

    def encode(self, pictures: Tensor) -> Tensor:
        """From (N, T, 3, H, W) flow pictures to the top layer's last hidden state."""
        return self.layers((pictures.transpose(0, 1) - 0.5) * 4)[-1]

    def forward(self, pictures: Tensor) -> Tensor:
        return 0.5 + self.pointwise(self.encode(pictures))

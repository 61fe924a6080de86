"""Small networks, and comparing one's compiled form with eager mode."""

import copy

import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close


def compiled(model, **settings):
    return torch.compile(model, backend="kirsch", fullgraph=True, **settings)


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=1e-4, atol=1e-5, equal_nan=True)


def assert_trains_alike(model, batches, **settings):
    """In float64, over a step for each batch: the results, every gradient, and the buffers."""
    eager = model.double()
    ours = copy.deepcopy(eager)
    sides = [(eager, eager, []), (ours, compiled(ours, **settings), [])]
    for module, forward, seen in sides:
        optimizer = torch.optim.SGD(module.parameters(), lr=0.05)
        torch.manual_seed(1)
        for batch in batches:
            batch = batch.double().requires_grad_() if batch.is_floating_point() else batch
            optimizer.zero_grad()
            result = forward(batch)
            result.sin().mean().backward()
            optimizer.step()
            seen.append(
                [
                    result,
                    batch.grad,
                    [p.grad for p in module.parameters()],
                    copy.deepcopy([*module.buffers()]),
                ]
            )
    assert_close(sides[1][2], sides[0][2], rtol=1e-8, atol=1e-10)


def convolutional():
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(16, 16, 3, 2, 1, groups=16), nn.GroupNorm(4, 16), nn.Hardswish()),
        *(nn.Conv2d(16, 24, 1, bias=False), nn.BatchNorm2d(24), nn.SiLU()),
        *(
            nn.ConvTranspose2d(24, 8, 3, 2),
            nn.AvgPool2d(2),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(8, 5),
        ),
    )


class Decoder(nn.Module):
    """Two heads share each key, and the output shares the embedding's weights."""

    def __init__(self):
        super().__init__()
        self.words, self.norm = nn.Embedding(50, 32, padding_idx=0), nn.RMSNorm(32)
        self.mix, self.back = nn.Linear(32, 64), nn.Linear(32, 32)
        self.feed = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 48), nn.GELU("tanh"), nn.Linear(48, 32))

    def forward(self, ids):
        x = self.words(ids) + torch.arange(ids.shape[1])[:, None] / 8
        parts = self.mix(self.norm(x)).split([32, 16, 16], 2)
        heads = [part.unflatten(2, (-1, 8)).transpose(1, 2) for part in parts]
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)
        x = x + self.back(attended.transpose(1, 2).flatten(2))
        return functional.linear(x + self.feed(x), self.words.weight).log_softmax(2)


def encoder(**options):
    return nn.TransformerEncoderLayer(32, 4, 48, batch_first=True, **options)

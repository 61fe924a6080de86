"""A U-Net, a detector after YOLOv8n and an LSTM, with seeded random weights."""

import torch
from torch import Tensor, nn
from torchvision.ops import nms

CLASSES, DISTANCE_BINS, STRIDES = 80, 16, (8, 16, 32)


def normalise_on(network: nn.Module, image: Tensor) -> nn.Module:
    """Gives each batch norm the statistics of `image`, so that every layer's results stay near 1."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(image)
    return network.eval()


def layer(
    channels: int, filters: int, size: int = 1, stride: int = 1, activation: type = nn.SiLU
) -> nn.Module:
    convolution = nn.Conv2d(channels, filters, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(filters), activation())


def double_layer(channels: int, filters: int) -> nn.Module:
    return nn.Sequential(layer(channels, filters, 3, 1, nn.ReLU), layer(filters, filters, 3, 1, nn.ReLU))


class UNet(nn.Module):
    """It halves the image four times, and comes back by transposed convolutions and bilinearly, in turn."""

    def __init__(self) -> None:
        super().__init__()
        self.first = double_layer(3, 32)
        self.down = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(2), double_layer(width, 2 * width)) for width in (32, 64, 128, 256)
        )
        self.up, self.merge = nn.ModuleList(), nn.ModuleList()
        for width in (256, 128, 64, 32):
            if width in (256, 64):
                self.up.append(nn.ConvTranspose2d(2 * width, width, 2, 2))
            else:
                self.up.append(
                    nn.Sequential(nn.Upsample(None, 2, "bilinear"), nn.Conv2d(2 * width, width, 1))
                )
            self.merge.append(double_layer(2 * width, width))
        self.last = nn.Conv2d(32, 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.first(image)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.last(x)


class C2f(nn.Module):
    def __init__(self, channels: int, filters: int, depth: int = 1, *, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = filters // 2, residual
        self.first, self.last = layer(channels, filters), layer((2 + depth) * half, filters)
        self.blocks = nn.ModuleList(
            nn.Sequential(layer(half, half, 3), layer(half, half, 3)) for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.residual else block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class Sppf(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.last = layer(channels, channels // 2), layer(2 * channels, channels)
        self.pool = nn.MaxPool2d(5, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        parts = [self.first(x)]
        for _ in range(3):
            parts.append(self.pool(parts[-1]))
        return self.last(torch.cat(parts, 1))


def stage(channels: int, depth: int) -> nn.Module:
    return nn.Sequential(
        layer(channels, 2 * channels, 3, 2), C2f(2 * channels, 2 * channels, depth, residual=True)
    )


def head(channels: int, width: int) -> nn.Module:
    last = nn.Conv2d(width, width, 1)
    nn.init.normal_(last.weight, std=width**-0.5)
    return nn.Sequential(layer(channels, width, 3), layer(width, width, 3), last)


class Yolo(nn.Module):
    """Gives a box's corners and each class's score for every cell of three grids."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(layer(3, 16, 3, 2), stage(16, 1), stage(32, 2))
        self.middle, self.coarse = stage(64, 2), nn.Sequential(stage(128, 1), Sppf(256))
        self.up = nn.Upsample(None, 2, "nearest")
        self.down = nn.ModuleList([layer(64, 64, 3, 2), layer(128, 128, 3, 2)])
        self.merge = nn.ModuleList([C2f(384, 128), C2f(192, 64), C2f(192, 128), C2f(384, 256)])
        self.box_heads = nn.ModuleList(head(channels, 4 * DISTANCE_BINS) for channels in (64, 128, 256))
        self.class_heads = nn.ModuleList(head(channels, CLASSES) for channels in (64, 128, 256))
        for class_head in self.class_heads:
            nn.init.constant_(class_head[-1].bias, -9)  # As after training, few cells hold anything.
        self.expectation = nn.Conv2d(DISTANCE_BINS, 1, 1, bias=False)
        self.expectation.weight.data[0, :, 0, 0] = torch.arange(DISTANCE_BINS)
        cells = [(x + 0.5, y + 0.5, s) for s in STRIDES for y in range(side // s) for x in range(side // s)]
        self.register_buffer("centres", torch.tensor(cells).T[:2].contiguous())
        self.register_buffer("strides", torch.tensor(cells).T[2].contiguous())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(image)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.merge[0](torch.cat([self.up(coarse), middle], 1))
        fine = self.merge[1](torch.cat([self.up(middle), fine], 1))
        middle = self.merge[2](torch.cat([self.down[0](fine), middle], 1))
        coarse = self.merge[3](torch.cat([self.down[1](middle), coarse], 1))
        levels = zip((fine, middle, coarse), self.box_heads, self.class_heads, strict=True)
        cells = torch.cat([torch.cat([box(x), kind(x)], 1).flatten(2) for x, box, kind in levels], 2)
        bins, logits = cells.split([4 * DISTANCE_BINS, CLASSES], 1)
        shares = bins.view(1, 4, DISTANCE_BINS, -1).transpose(1, 2).softmax(1)
        before, after = self.expectation(shares).view(1, 4, -1).chunk(2, 1)
        return torch.cat([self.centres - before, self.centres + after], 1) * self.strides, logits.sigmoid()


class Detector(nn.Module):
    """Selects one image's boxes, and gives their scores and classes too."""

    MOST_CANDIDATES, LEAST_SCORE, MOST_OVERLAP = 300, 0.25, 0.45

    def __init__(self, side: int) -> None:
        super().__init__()
        self.network, self.side = Yolo(side), side

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, class_scores = (result[0].T for result in self.network(image))
        scores, classes = class_scores.max(1)
        scores, best = scores.topk(self.MOST_CANDIDATES)
        confident = scores > self.LEAST_SCORE
        scores, best = scores[confident], best[confident]
        boxes, classes = boxes[best], classes[best]
        # Each class's boxes move to a place of their own, so that no box suppresses one of another class.
        kept = nms(boxes + classes[:, None] * (4.0 * self.side), scores, self.MOST_OVERLAP)
        return boxes[kept], scores[kept], classes[kept]


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(128, 256, 2, batch_first=True), nn.Linear(256, 32)

    def forward(self, steps: Tensor) -> Tensor:
        return self.head(self.lstm(steps)[0])

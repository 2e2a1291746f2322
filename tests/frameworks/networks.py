"""The convolutional trunks of four well-known networks. None of this knows of gpushim."""

import torch
from torch import nn


class Residual(nn.Module):
    def __init__(self, branch, shortcut):
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, x):
        return self.branch(x).add_(self.shortcut(x))


def normed_conv(inputs, outputs, size, stride=1):
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def bottleneck(inputs, width, stride):
    outputs = 4 * width
    branch = nn.Sequential(
        normed_conv(inputs, width, 1),
        nn.ReLU(inplace=True),
        normed_conv(width, width, 3, stride),
        nn.ReLU(inplace=True),
        normed_conv(width, outputs, 1),
    )
    shortcut = nn.Identity() if inputs == outputs else normed_conv(inputs, outputs, 1, stride)
    return nn.Sequential(Residual(branch, shortcut), nn.ReLU(inplace=True))


def resnet50():
    layers = [normed_conv(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, padding=1)]
    channels = 64
    for width, blocks, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        layers.append(bottleneck(channels, width, stride))
        channels = 4 * width
        layers += [bottleneck(channels, width, 1) for _ in range(blocks - 1)]
    return nn.Sequential(*layers)


def vgg16():
    layers, channels = [], 3
    for width, depth in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
        for _ in range(depth):
            layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
            channels = width
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers)


def unet_stage(inputs, outputs, stride=1):
    def unit(channels, step):
        conv = nn.Conv3d(channels, outputs, 3, step, padding=1)
        return conv, nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU(inplace=True)

    return nn.Sequential(*unit(inputs, stride), *unit(outputs, 1))


class UNetLevel(nn.Module):
    """Halves the volume, runs the levels below, and joins their result to its own input."""

    def __init__(self, width, inner, *deeper):
        super().__init__()
        self.below = nn.Sequential(
            unet_stage(width, inner, stride=2),
            UNetLevel(inner, *deeper) if deeper else nn.Identity(),
            nn.ConvTranspose3d(inner, width, 2, stride=2),
        )
        self.join = unet_stage(2 * width, width)

    def forward(self, x):
        return self.join(torch.cat([self.below(x), x], dim=1))


def unet3d():
    """With nnU-Net's widths."""
    return nn.Sequential(unet_stage(1, 32), UNetLevel(32, 64, 128, 256, 320, 320))


def vae_unit(inputs, outputs):
    conv = nn.Conv2d(inputs, outputs, 3, padding=1)
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), conv)


def vae_block(inputs, outputs):
    branch = nn.Sequential(vae_unit(inputs, outputs), vae_unit(outputs, outputs))
    return Residual(branch, nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1))


def vae():
    """Stable Diffusion's decoder, less its one attention block."""
    layers = [nn.Conv2d(4, 512, 3, padding=1), vae_block(512, 512), vae_block(512, 512)]
    channels = 512
    for width in 512, 512, 256, 128:
        layers += [vae_block(channels, width), vae_block(width, width), vae_block(width, width)]
        channels = width
        if width > 128:
            layers += [nn.Upsample(scale_factor=2), nn.Conv2d(width, width, 3, padding=1)]
    return nn.Sequential(*layers, vae_unit(channels, 3))


# How to build each network, and the shape of one sample for an image or volume of a given side.
NETWORKS = {
    "resnet50": (resnet50, lambda side: (3, side, side)),
    "vgg16": (vgg16, lambda side: (3, side, side)),
    "unet3d": (unet3d, lambda side: (1, side, side, side)),
    "vae": (vae, lambda side: (4, side // 8, side // 8)),
}

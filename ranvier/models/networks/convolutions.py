"""A same-padded convolution and its 2 x 2 x 2 max-pooling, recast to suit the hardware.

One input channel and 12 filters fill neither a CPU's vector lanes nor a GPU's tensor cores. So a
block of neighbouring voxels is treated as the channels of one voxel (space-to-depth), in the input
and in the output. The filters are rearranged to match, and every sum keeps exactly its terms.
"""

import math
from itertools import product

import torch
from torch import Tensor
from torch.nn.functional import conv3d, max_pool3d, pad

Block = tuple[int, int, int]
"""How many voxels along each axis, 1 or 2, become channels."""

# Scoring on a CPU goes by slabs: a whole scan's responses are 50 MB, of fresh pages at every call.
_SLAB_DEPTH = 24


def pooled_convolution(volumes: Tensor, filters: Tensor, block: Block) -> Tensor:
    """`max_pool3d(conv3d(volumes, filters, padding="same"), 2)`, with channels last in memory.

    The volumes' sides are even and the filters' odd.
    """
    margin = filters.shape[-1] // 2
    padded = pad(volumes, [margin] * 6)
    folded_filters = _shifted_and_folded(filters, block)

    def pooled(slab: Tensor) -> Tensor:
        return _pool(conv3d(_fold(slab, block), folded_filters), block)

    if not volumes.is_cpu or torch.is_grad_enabled():
        return pooled(padded)
    starts = range(0, volumes.shape[2], _SLAB_DEPTH)
    return torch.cat([pooled(padded[:, :, i : i + _SLAB_DEPTH + 2 * margin]) for i in starts], 2)


def _pool(responses: Tensor, block: Block) -> Tensor:
    # Laying each block's responses along the last axis moves nothing in memory.
    count, _, depth, height, width = responses.shape
    in_line = responses.movedim(1, -1).reshape(count, depth, height, width * math.prod(block), -1)
    window = (2 // block[0], 2 // block[1], 2 * block[0] * block[1])
    return max_pool3d(in_line.movedim(-1, 1), window)


def _shifted_and_folded(filters: Tensor, block: Block) -> Tensor:
    """A copy of the filters for each place in a block, shifted to that place."""
    depth, height, width = (size - 1 for size in block)
    shifted = [
        pad(filters, [k, width - k, j, height - j, i, depth - i])
        for i, j, k in product(*map(range, block))
    ]
    return _fold(torch.cat(shifted), block)


def _fold(volumes: Tensor, block: Block) -> Tensor:
    count, channels, *sides = volumes.shape
    depth, height, width = (side // size for side, size in zip(sides, block, strict=True))
    split = volumes.reshape(count, channels, depth, block[0], height, block[1], width, block[2])
    blocks = split.permute(0, 2, 4, 6, 3, 5, 7, 1).contiguous()
    return blocks.view(count, depth, height, width, math.prod(block) * channels).movedim(-1, 1)

"""The operators that are traced as others, since the table has no entry for them."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.nn import functional

from .sizes import example_of

aten = torch.ops.aten

_BY_PYTORCH = """
    _chunk_cat _euclidean_dist _fused_rms_norm _fused_rms_norm_backward _prelu_kernel _prelu_kernel_backward
    _unsafe_masked_index _unsafe_masked_index_put_accumulate _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d _weight_norm_interface addcdiv addcmul addmv addr
    alias_copy aminmax binary_cross_entropy binary_cross_entropy_backward binary_cross_entropy_with_logits
    celu channel_shuffle count_nonzero deg2rad diag_embed diagonal_backward diagonal_copy elu elu_backward
    empty_like expand_copy eye frac gelu_backward glu glu_backward hardshrink hardsigmoid_backward
    hardswish_backward hardtanh_backward heaviside huber_loss huber_loss_backward im2col index_add index_copy
    index_fill isneginf isposinf leaky_relu_backward lerp linalg_cross linalg_vector_norm log_sigmoid_backward
    log_sigmoid_forward logaddexp logaddexp2 logit logit_backward mish mish_backward mse_loss
    mse_loss_backward nan_to_num nansum native_dropout_backward new_empty nll_loss2d_forward nll_loss_forward
    permute_copy pixel_shuffle pixel_unshuffle rad2deg rot90 sigmoid_backward silu_backward sinc
    smooth_l1_loss smooth_l1_loss_backward soft_margin_loss soft_margin_loss_backward softplus
    softplus_backward softshrink special_xlog1py split_with_sizes_copy squeeze_copy std std_mean t_copy
    tanh_backward threshold trace transpose_copy unsqueeze_copy upsample_bicubic2d upsample_bilinear2d
    upsample_linear1d upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_trilinear3d view_copy
    xlogy
"""
_PADDING_MASK = 1  # The `mask_type` of one that is by batch and key.


def _dropout(x: Tensor, p: float, is_training: bool | None) -> Any:
    """PyTorch draws the mask that it would in eager mode, but from `x`'s shape alone, so no piece is cut."""
    if is_training is False or not 0 < p < 1 or x.device.type != "cpu":
        return NotImplemented
    order = sorted(range(x.dim()), key=lambda d: -example_of(x.stride(d)))  # It draws in the order of memory.
    blank = torch.empty([x.shape[d] for d in order], dtype=torch.bool, device=x.device)
    mask = aten.bernoulli.p(blank, 1 - p).permute([order.index(d) for d in range(x.dim())])
    return x * mask * (1 / (1 - p)), mask


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> Any:
    """The fast path of `nn.MultiheadAttention`."""
    if query.is_nested or query.device.type != "cpu":
        return NotImplemented
    parts = zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    q, k, v = (functional.linear(*part).unflatten(2, (heads, -1)).transpose(1, 2) for part in parts)
    scores = q @ k.transpose(2, 3) * (1 / math.sqrt(width // heads))
    if mask is not None:
        is_hidden = mask[:, None, None] if mask_type == _PADDING_MASK and mask.dim() == 2 else mask
        scores = scores.masked_fill(is_hidden != 0, -math.inf)
    weights = scores.softmax(3)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    return result, (weights.mean(1) if average_attn_weights else weights) if need_weights else None


def _encoder_layer(x: Tensor, *arguments: Any) -> Any:
    """The fast path of `nn.TransformerEncoderLayer`."""
    if x.is_nested or x.device.type != "cpu":
        return NotImplemented
    attention, (uses_gelu, norms_first, epsilon) = arguments[:6], arguments[6:9]
    first_norm, second_norm, up, down = (arguments[n : n + 2] for n in range(9, 17, 2))
    mask, mask_type, *_ = *arguments[17:], None, None

    def attend(a: Tensor) -> Tensor:
        return _multi_head_attention(a, a, a, *attention, mask=mask, mask_type=mask_type)[0]  # type: ignore[misc]

    def feed_forward(a: Tensor) -> Tensor:
        return functional.linear(
            (functional.gelu if uses_gelu else torch.relu)(functional.linear(a, *up)), *down
        )

    for block, (weight, bias) in ((attend, first_norm), (feed_forward, second_norm)):
        if norms_first:
            x = x + block(functional.layer_norm(x, x.shape[2:], weight, bias, epsilon))
        else:
            x = functional.layer_norm(x + block(x), x.shape[2:], weight, bias, epsilon)
    return x.contiguous()


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    return {
        **get_decompositions([getattr(aten, name) for name in _BY_PYTORCH.split() if hasattr(aten, name)]),
        aten.native_dropout.default: _dropout,
        aten._native_multi_head_attention.default: _multi_head_attention,
        aten._transformer_encoder_layer_fwd.default: _encoder_layer,
    }

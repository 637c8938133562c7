"""Matrix products by the fastest exact route.

That route is torch's private oneDNN operator: the public ones reach it only through a layout whose
conversion costs more than it saves.
"""

import torch
from torch import Tensor

VECTORS = torch.backends.cpu.get_cpu_capability() if torch.backends.mkldnn.is_available() else ""
# oneDNN uses AVX-512 on every processor that has it, and MKL only on Intel's. With AVX2, oneDNN
# is the faster only on packed rows.
ONEDNN, PACKS = VECTORS == "AVX512", VECTORS in ("AVX2", "AVX512")
# Below these sizes, preparing oneDNN takes longer than it saves.
LEAST_MULTIPLICATIONS = 2**20
LEAST_PACKED_ROWS = 128
USUAL_BATCH = 256
LEAST_PADDING_STEP = 32


def products(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b.T + bias`, shapes (..., d) and (m, d) to (..., m)."""
    large = a.numel() * len(b) > LEAST_MULTIPLICATIONS
    learning = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
    if b.is_mkldnn or (large and not learning and ONEDNN and _packable(a)):
        return torch.ops.mkldnn._linear_pointwise(a, b, bias, "none", [], "")
    return torch.nn.functional.linear(a, b, bias)


def packed(rows: Tensor) -> Tensor:
    """Rows for many calls of `products` as its `b`, laid out once in the way that oneDNN wants."""
    if _packable(rows) and len(rows) > LEAST_PACKED_ROWS:
        return torch.ops.mkldnn._reorder_linear_weight(rows, USUAL_BATCH)
    return rows


def padded(rows: Tensor) -> Tensor:
    """For oneDNN, with zero rows added up to one of four sizes an octave.

    It takes longer to prepare for a new shape than to multiply.
    """
    if not _packable(rows):
        return rows
    step = max(2 ** len(rows).bit_length() // 8, LEAST_PADDING_STEP)
    missing = -len(rows) % step
    return torch.cat([rows, rows.new_zeros(missing, *rows.shape[1:])]) if missing else rows


def _packable(x: Tensor) -> bool:
    return PACKS and x.is_cpu and x.dtype == torch.float32


class FastLinear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return products(input, self.weight, self.bias)

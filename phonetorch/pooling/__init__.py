"""Poolings: frames and segment spans to one vector a segment."""

from phonetorch.ops.frames import Frames
from phonetorch.pooling.base import Pooling
from phonetorch.pooling.context import Context
from phonetorch.pooling.mean import Mean
from phonetorch.pooling.segmental import Segmental

__all__ = ["Context", "Frames", "Mean", "Pooling", "Segmental"]

"""a * x + y on the GPU."""

import torch

from . import _C  # noqa: F401

saxpy = torch.ops.saxpy.saxpy

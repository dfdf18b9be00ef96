"""Runs the kernel and checks its numbers."""

import torch

from . import saxpy

x, y = torch.rand(2, 100_000, device="cuda")
torch.testing.assert_close(saxpy(2.0, x, y), 2.0 * x + y)
print(f"saxpy is right on {torch.cuda.get_device_name()}")

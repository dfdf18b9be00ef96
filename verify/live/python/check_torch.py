"""usage: check_torch operations | compile | distributed GPU..."""

from __future__ import annotations

import gc
import importlib.util
import os
import sys
import tempfile
from typing import Any, Callable

from .mapped import report_cuda_libraries
from .steps import Skipped, describe_exit, expect_close, fork, leave, require_cuda_build, run_step

# cuDNN may use TF32, with 10 bits of mantissa; bfloat16 has 7.
FP32, TF32, BF16 = 1e-4, 1e-2, 5e-2
SAMPLING = 1e-2  # twelve standard deviations, for the mean of a million values
OLDEST_TRITON_GPU = (7, 0)
OLDEST_BF16_GPU = (8, 0)

torch: Any = None


def import_torch() -> None:
    global torch
    torch = importlib.import_module("torch")
    require_cuda_build(torch.version.cuda is not None)
    torch.set_num_threads(1)  # the CPU's share is tiny, and many of these processes run at once


def compare(function: Callable[..., Any], shapes: list[tuple[int, ...]], tolerance: float, dtype: Any = None) -> None:
    inputs = [torch.randn(shape).to(dtype or torch.float32) for shape in shapes]
    from_gpu = function(*(tensor.cuda() for tensor in inputs))
    expect_close(from_gpu.double().cpu(), function(*(tensor.double() for tensor in inputs)), tolerance)


def matmul_fp32() -> None:
    compare(torch.matmul, [(192, 256), (256, 160)], TF32 if torch.backends.cuda.matmul.allow_tf32 else FP32)


def matmul_bf16() -> None:
    if torch.cuda.get_device_capability() < OLDEST_BF16_GPU:
        raise Skipped("this GPU has no bfloat16")
    compare(torch.matmul, [(192, 256), (256, 160)], BF16, torch.bfloat16)


def convolution() -> None:
    compare(torch.nn.functional.conv2d, [(2, 8, 24, 24), (16, 8, 3, 3)], TF32)


def attention() -> None:
    if not hasattr(torch.nn.functional, "scaled_dot_product_attention"):
        raise Skipped("this torch has no scaled_dot_product_attention")
    compare(torch.nn.functional.scaled_dot_product_attention, [(2, 4, 128, 64)] * 3, TF32, torch.float16)


def backward() -> None:
    def weight_gradient(images: Any, weights: Any, projection: Any) -> Any:
        weights.requires_grad_()
        features = torch.nn.functional.conv2d(images, weights / 8).tanh().flatten(1)
        (features @ projection).square().mean().backward()
        return weights.grad

    compare(weight_gradient, [(4, 8, 10, 10), (16, 8, 3, 3), (16 * 8 * 8, 32)], TF32)


def eigenvalues() -> None:
    compare(lambda a: torch.linalg.eigh(a + a.T)[0], [(64, 64)], TF32)


def solve() -> None:
    def well_conditioned(a: Any, b: Any) -> Any:
        return torch.linalg.solve(a + 32 * torch.eye(len(a)).to(a), b)

    compare(well_conditioned, [(64, 64), (64, 8)], TF32)


def fft() -> None:
    compare(lambda x: torch.view_as_real(torch.fft.rfft(x)), [(4, 256)], FP32)


def sparse() -> None:
    compare(lambda a, b: torch.sparse.mm(a.relu().to_sparse(), b), [(96, 128), (128, 32)], TF32)


def sort() -> None:
    compare(lambda x: x.sort()[0], [(20000,)], FP32)


def random() -> None:
    def moments(like: Any) -> Any:
        values = torch.rand(1 << 20, device=like.device)
        return torch.stack([values.mean(), values.square().mean()])

    compare(moments, [(1,)], SAMPLING)


def jiterator() -> None:
    """torch compiles this function's kernel with NVRTC when it is first called."""
    compare(torch.i0, [(4096,)], FP32)


def lstm() -> None:
    network = torch.nn.LSTM(16, 32).requires_grad_(False)
    compare(lambda x: network.to(x)(x)[0], [(8, 4, 16)], TF32)


def compiled() -> None:
    if not hasattr(torch, "compile") or not importlib.util.find_spec("triton"):
        raise Skipped("Triton is not installed")
    if torch.cuda.get_device_capability() < OLDEST_TRITON_GPU:
        raise Skipped("Triton does not support this GPU")

    def function(x: Any, y: Any) -> Any:
        return (x.sin() * y + x).sum(dim=1)

    try:
        fused = torch.compile(function, fullgraph=True)
    except RuntimeError as error:
        if "supported" in str(error) and "Python" in str(error):
            raise Skipped(str(error)) from error
        raise
    x, y = torch.randn(64, 256), torch.randn(64, 256)
    expect_close(fused(x.cuda(), y.cuda()).cpu(), function(x, y), FP32)


def all_reduce(rank: int, gpus: list[int], store: str) -> None:
    if len(set(gpus)) < len(gpus):
        os.environ["NCCL_HOSTID"] = f"envbuild-{os.getpid()}"  # NCCL refuses two ranks of one host on one GPU
    torch.cuda.set_device(gpus[rank])
    torch.distributed.init_process_group("nccl", init_method=f"file://{store}", rank=rank, world_size=len(gpus))
    shares = torch.randn(len(gpus), 4096, generator=torch.Generator().manual_seed(os.getppid()))
    total = shares[rank].cuda()
    torch.distributed.all_reduce(total)
    expect_close(total.cpu(), shares.sum(dim=0), FP32)
    torch.distributed.destroy_process_group()


def distributed(gpus: list[int]) -> None:
    if not torch.distributed.is_available() or not torch.distributed.is_nccl_available():
        raise Skipped("this torch was built without NCCL")
    folder = tempfile.mkdtemp()
    ranks = {}
    for rank in range(len(gpus)):
        pid = fork()
        if pid == 0:
            try:
                all_reduce(rank, gpus, os.path.join(folder, "store"))
                report_cuda_libraries()
                leave(0)
            except Exception as error:
                with open(os.path.join(folder, str(rank)), "w") as reason:
                    reason.write(f"raised {type(error).__name__}: {error}")
            finally:
                leave(1)
        ranks[pid] = rank

    while ranks:
        pid, status = os.wait()
        rank = ranks.pop(pid, -1)
        if rank >= 0 and status != 0:
            path = os.path.join(folder, str(rank))
            raise RuntimeError(f"rank {rank} {open(path).read() if os.path.exists(path) else describe_exit(status)}")


def main() -> None:
    part = sys.argv[1]
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # a pool of workers is slower for one kernel
    os.environ["USE_PYTORCH_KERNEL_CACHE"] = "0"  # a warm cache would hide a broken NVRTC
    if part == "compile":
        gc.disable()  # the longest job of all, and most of it is imports, which leave no garbage
    if not run_step("import", import_torch):
        leave()
    if part == "compile":
        run_step("compile", compiled)
    elif part == "distributed":
        run_step("distributed", lambda: distributed([int(gpu) for gpu in sys.argv[2:]]))
    else:
        run_step("matmul", matmul_fp32)
        run_step("matmul-bf16", matmul_bf16)
        run_step("conv", convolution)
        run_step("attention", attention)
        run_step("backward", backward)
        # Each of these opens a library, or a part of one, that nothing has needed so far.
        run_step("eigh", eigenvalues)
        run_step("solve", solve)
        run_step("fft", fft)
        run_step("sparse", sparse)
        run_step("sort", sort)
        run_step("random", random)
        run_step("jiterator", jiterator)
        run_step("lstm", lstm)  # last, since cuDNN ends the process if it cannot open a part
        report_cuda_libraries()
    leave()


if __name__ == "__main__":
    main()

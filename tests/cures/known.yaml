# Broken environments that `verify` was written against. docs/accuracy.md gives the method.
# Torch is 2.8.0 to 2.11.0 throughout, so that the cases share their downloads.
#
# manifest            the manifest's text
# pip, uv, conda      instead: what that installer puts in a folder on the host
# afterwards          wheels that pip installs last
# truncated           a file to cut to 3,000 bytes
# run, fails          the user's Python, and what it prints while broken
# oracle              what `run` establishes in place of a GPU
# stub                whether the toolkit's stub stands in for the driver
# report              the public thread

opencv:
  manifest: |
    # Preprocessing.
    gpus: [H100]
    packages:
      - opencv-python==4.10.0.84  # as on the laptops
  run: import cv2, numpy; cv2.blur(numpy.zeros((4, 4), "uint8"), (2, 2))
  fails: "libGL.so.1: cannot open"

pyzbar:
  manifest: |
    gpus: [H100]
    packages: [pyzbar==0.1.9]  # barcodes
  run: from pyzbar.pyzbar import decode; decode((bytes(64), 8, 8))
  fails: Unable to find zbar shared library

python-magic:
  manifest: |
    gpus: [H100]
    system:
      # For the health check.
      - curl
    packages: [python-magic==0.4.27]
  run: import magic; assert "PDF" in magic.from_buffer(b"%PDF-1.4\n")
  fails: failed to find libmagic

executable-stack:
  manifest: |
    base: debian:13  # company policy
    python: 3.11
    gpus: [H100]
    packages: [ctranslate2==4.5.0, "setuptools<81"]
  run: import ctranslate2; ctranslate2.get_supported_compute_types("cpu")
  fails: cannot enable executable stack

truncated-extension:
  pip: markupsafe==3.0.2
  truncated: markupsafe/_speedups*.so
  run: import markupsafe._speedups; assert markupsafe.escape("<") == "&lt;"
  fails: Bus error

free-threaded-truncated:
  conda: python-freethreading=3.14 numpy
  truncated: numpy/random/_sfc64*.so
  run: import numpy.random, sys; numpy.random.SFC64(1); assert sys.abiflags == "t"
  fails: Bus error

cupy-alone:
  uv: cupy-cuda12x==12.1.0
  stub: true
  run: import cupy; cupy.cuda.nvrtc.getVersion()
  fails: cannot open shared object file

report-d:
  manifest: |
    # TileRT serving.
    framework: torch==2.10.0
    gpus: [B200]
    packages: [tilert==0.1.3]  # the release in the paper
  stub: true
  run: &load-tilert |
    import glob, site, torch
    files = glob.glob(site.getsitepackages()[0] + "/tilert/libtilert*.so")
    torch.ops.load_library(files[0])
  fails: "undefined symbol: _Z"

# The wheel has only sm_100a code, so no torch makes it run on this GPU.
report-d-on-b300:
  manifest: |
    framework: torch==2.10.0
    gpus: [B300]  # as in the report
    packages: [tilert==0.1.3]
  stub: true
  oracle: cuobjdump lists code that sm_103 runs
  run: |
    import glob, re, site, subprocess, torch
    folder = site.getsitepackages()[0]
    library = glob.glob(folder + "/tilert/libtilert*.so")[0]
    torch.ops.load_library(library)
    listing = subprocess.getoutput(f"{folder}/triton/backends/nvidia/bin/cuobjdump -lelf {library}")
    assert re.search(r"sm_(100f?|103[af]?)\.cubin", listing), listing
  fails: "undefined symbol: _Z"

old-nccl:
  manifest: |
    framework: torch==2.9.1
    nccl: 2.26.2  # the cluster's
    gpus: [H100]
  run: import torch; torch.cuda.nccl.version()
  fails: "undefined symbol: ncclComm"

torchaudio-for-cuda-13:
  manifest: |
    framework: torch==2.9.1
    gpus: [H100]
    packages:
      - torchaudio==2.11.0  # the newest
  run: import torch, torchaudio; torchaudio.functional.lfilter(torch.ones(8), torch.ones(2), torch.ones(2))
  fails: "libcudart.so.13: cannot open"

torchvision-forced:
  manifest: |
    gpus: [H100]
    packages: [torchvision==0.23.0]
    # The resolver complained.
    overrides: [torch==2.9.1]
  run: import torch, torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)
  fails: Segmentation fault

triton-on-b300:
  manifest: |
    gpus: [B300]  # the new racks
    packages: [torch==2.9.1]
  oracle: Triton compiles a kernel for sm_103
  run: |
    import triton, triton.language as tl
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource
    @triton.jit
    def fill(out):
        tl.store(out + tl.arange(0, 8), 1.0)
    triton.compile(ASTSource(fill, {"out": "*fp32"}), target=GPUTarget("cuda", 103, 32))
  fails: sm_103a

old-driver:
  manifest: |
    gpus: [H100]
    driver: 570  # cannot be changed
    packages: [torch==2.11.0]
  oracle: torch is built for CUDA 12, the newest major that this driver runs
  run: import torch; assert torch.version.cuda.startswith("12."), torch.version.cuda
  fails: "AssertionError: 13"

torchcodec:
  manifest: |
    framework: torch==2.8.0
    gpus: [H100]
    packages: [torchcodec==0.7.0, numpy]  # video
  run: from torchcodec.decoders import VideoDecoder
  fails: Could not load libtorchcodec

peft:
  manifest: |
    framework: torch==2.8.0
    gpus: [H100]
    packages:
      - peft==0.22.0
      # From the model's card.
      - transformers==4.33.3
  run: import peft, torch; peft.get_peft_model(torch.nn.Sequential(torch.nn.Linear(2, 2)), peft.LoraConfig(target_modules=["0"]))
  fails: "ImportError: cannot import name"

newer-triton:
  manifest: |
    framework: torch==2.8.0
    gpus: [H100]
    overrides: [triton==3.5.0]  # for a kernel that we no longer use
  run: from torch._inductor.codecache import CacheBase; CacheBase.get_system()
  fails: triton_key

nvcc-13-for-cuda-12:
  manifest: |
    framework: torch==2.8.0
    gpus: [H100]
    packages: [nvidia-cuda-nvcc==13.0.88, nvidia-cuda-crt==13.0.88, nvidia-nvvm==13.0.88,
               nvidia-cuda-runtime==13.0.96, nvidia-cuda-cccl==13.0.85, setuptools]
    env:
      # To build extensions.
      CUDA_HOME: /opt/venv/lib/python3.11/site-packages/nvidia/cu13
  run: from torch.utils.cpp_extension import _check_cuda_version as check, CUDA_HOME; assert CUDA_HOME; check("g++", "12.2")
  fails: mismatches the version that was used to compile

bitsandbytes-without-library:
  manifest: |
    framework: torch==2.8.0
    gpus: [H100]
    packages: [bitsandbytes==0.45.2]  # QLoRA
  oracle: its library for torch's CUDA loads
  run: |
    import ctypes, torch, bitsandbytes
    ctypes.CDLL(f"{bitsandbytes.__path__[0]}/libbitsandbytes_cuda{torch.version.cuda.replace('.', '')}.so")
  fails: "libbitsandbytes_cuda128.so: cannot open"

cudnn-8:
  manifest: |
    framework: torch==2.8.0
    gpus: [H100]
    packages: [ctranslate2==4.4.0, "setuptools<81"]  # for faster-whisper
  oracle: the parts that its bundled cuDNN opens on a GPU load
  run: |
    import ctypes, glob, site, torch, ctranslate2
    for bundled in glob.glob(site.getsitepackages()[0] + "/ctranslate2.libs/libcudnn*"):
        ctypes.CDLL("libcudnn_ops_infer.so.8" if ".so.8" in bundled else "libcudnn_ops.so.9")
  fails: "libcudnn_ops_infer.so.8: cannot open"

jax-without-plugin:
  manifest: |
    framework: torch==2.8.0  # for its data loader
    gpus: [H100]
    packages: [jax==0.6.1]
  oracle: a CUDA plugin of jaxlib's release loads, and reaches cuDNN
  run: |
    import ctypes, glob, importlib.metadata, jax, jaxlib, site
    import jax_cuda12_plugin._versions as versions
    assert importlib.metadata.version("jax-cuda12-plugin") == jaxlib.__version__
    ctypes.CDLL(glob.glob(site.getsitepackages()[0] + "/jax_plugins/*/xla_cuda_plugin.so")[0])
    assert versions.cudnn_get_version() >= versions.cudnn_build_version()
  fails: No module named 'jax_cuda12_plugin'

# Fails: an op library was compiled by a newer nvcc than the environment's CUDA.
# undefined-symbol: __cudaGetKernel and __cudaLaunchKernel, which cudart has from 12.0
cuda: 10.0
gpus: [T4]
jit: false
extensions: [./newer-nvcc]

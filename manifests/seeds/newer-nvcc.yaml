# Fails: an op library was compiled by a newer nvcc than the environment's CUDA.
# undefined-symbol: __cudaRegisterFatBinaryEnd, which cudart has from 10.1
cuda: 10.0
gpus: [T4]
jit: false
packages: [./newer-nvcc]

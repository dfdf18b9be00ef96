# Fails: kernels compiled by `nvcc -c` are linked by gcc with no CUDA library.
# undefined-symbol: __cudaPopCallConfiguration, __cudaRegisterFatBinaryEnd
cuda: 13.0
gpus: [H100]
jit: false
extensions: [./unlinked-cudart]

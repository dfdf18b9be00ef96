# Passes: newer-nvcc.yaml, with one CUDA for both.
cuda: 13.0
gpus: [T4]
jit: false
extensions: [./newer-nvcc]

# Passes: pruned-archive.yaml, with sm_80 kept.
cuda: 12.9
gpus: [A6000]
jit: false
toolkit: {parts: [nvcc, nvprune], from: conda-forge}
extensions: [./pruned-archive]
env: {KEEP: 80 86}

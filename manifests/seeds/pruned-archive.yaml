# Fails: a static library was pruned to sm_86, and its table existed only as sm_80 code, which sm_86 also uses.
# device-link: lut_dp_2_13
cuda: 12.9
gpus: [A6000]
jit: false
toolkit: {parts: [nvcc, nvprune], from: conda-forge}
extensions: [./pruned-archive]
env: {KEEP: 86}

# Passes: unlinked-cudart.yaml, linked with cudart.
cuda: 13.0
gpus: [H100]
jit: false
extensions: [./unlinked-cudart]
env: {LDLIBS: -lcudart}

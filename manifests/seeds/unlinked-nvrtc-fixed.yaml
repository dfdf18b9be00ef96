# Passes: unlinked-nvrtc.yaml, linked with NVRTC.
framework: torch==2.11.0
cuda: 13.0
gpus: [H100]
extensions: [./unlinked-nvrtc]
env: {LDLIBS: -lnvrtc}

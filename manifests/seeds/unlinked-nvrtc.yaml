# Fails: a torch extension calls NVRTC and does not link it, although torch ships libnvrtc.
# undefined-symbol: nvrtcGetProgramLogSize
framework: torch==2.11.0
cuda: 13.0
gpus: [H100]
extensions: [./unlinked-nvrtc]

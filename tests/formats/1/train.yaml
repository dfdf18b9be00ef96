python: 3.12
framework: torch==2.11.0
gpus: [B300, A6000]
packages: [numpy>=2]
toolkit: [nvcc]
platform: linux/amd64

gpus: [H100]
jit: false
packages: [flash-attn, web]
slim: true
steps: [stamp]
platform: linux/amd64

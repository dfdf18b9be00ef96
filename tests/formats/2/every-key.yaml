python: 3.12
gpus: [H100]
fabric: ib
jit: false
conda: [zstd>=1.5]
packages: [requests, docopt==0.6.2]
exclude: [certifi]
requirements: [{file: pyproject.toml, extras: [plots]}]
build-env: {MAX_JOBS: 4, SWITCH: 1}
files:
  - from: https://files.example.com/weights.txt
    to: /models/weights.txt
    owner: 1000:1000
    mode: "640"
    sha256: 1b465fa6b6bcbc06a3199e3d2d8aec35d37494a712f888b6d5536684dd89d0f0
steps:
  - echo one > /one
  - {run: [touch, two], network: true, secrets: [TOKEN], user: 1000, workdir: /tmp, env: {QUIET: 1}}
bytecode: auto
slim: true
verify:
  imports: [json]
  nccl: {transport: slingshot, gpudirect: true, max-size: 16GiB}
platform: linux/amd64
sources:
  first-pypi: [{url: https://first.example.com/simple, packages: [ours]}]
  prebuilt: https://prebuilt.example.com/simple
  releases: https://releases.example.com
  conda: https://conda.example.com/main
  crates: https://crates.example.com
  efa: https://efa.example.com
  gib: {url: https://gib.example.com, trusted: true}

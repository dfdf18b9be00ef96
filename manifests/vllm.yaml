# An inference server. vLLM pins its own torch, and its kernel libraries compile with nvcc at run time.
python: 3.12
framework: torch
gpus: [H100]
packages: [vllm]
toolkit: [nvcc]
entrypoint: [vllm]
cmd: [--help]

# Passes: other-torch.yaml, with the torch that the extension was built for.
# Its kernels are sm_100a code, so for a B300 no torch would do.
framework: torch==2.9.1
gpus: [B200]
packages: [tilert==0.1.3]

# Fails: torch fits the extension, but NCCL is too old for torch.
# undefined-symbol: ncclCommWindowDeregister, which NCCL has from 2.27.3
framework: torch==2.9.1
nccl: 2.26.2
gpus: [B200]
packages: [tilert==0.1.3]

# Fails: the wheel was built for another torch. `envbuild match tilert==0.1.3` says which.
# undefined-symbol: c10_cuda_check_implementation takes an unsigned int here, and the extension passes an int
framework: torch==2.10.0
gpus: [B200]
packages: [tilert==0.1.3]

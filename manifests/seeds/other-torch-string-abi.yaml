# Fails: this torch and the extension disagree on the C++11 string ABI. It also has no code for the GPU, for which
# `framework: torch==2.6.0` would be refused before any download.
# undefined-symbol: _ZN3c108ListType3getERKNSt7__cxx11...
gpus: [B200]
packages: [torch==2.6.0, tilert==0.1.3]

#pragma once

#define ENVBUILD_VERSION "0.2.0"

/* Fixed places inside an image. */
#define IMAGE_VENV "/opt/venv"
#define IMAGE_CUDA "/usr/local/cuda"
#define IMAGE_RECORDS "/etc/envbuild"
#define IMAGE_LOCK IMAGE_RECORDS "/lock.json"
#define IMAGE_MANIFEST IMAGE_RECORDS "/manifest.yaml"
#define IMAGE_EXPECT IMAGE_RECORDS "/expect.json"
#define IMAGE_VERIFIER "/usr/local/bin/envbuild-verify"

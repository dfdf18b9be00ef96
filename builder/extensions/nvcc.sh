#!/bin/sh
# First on PATH during a source build: nvcc for the manifest's GPUs, unless the command chooses its own.
for argument in "$@"; do
	case $argument in
	-arch* | -gencode* | -code* | --gpu-* | --generate-code* | -optf* | --options-file* | \
		-E | --preprocess | -ptx | --ptx | -cubin | --cubin)
		exec "$CUDA_HOME/bin/nvcc" "$@"
		;;
	esac
done
# shellcheck disable=SC2086 # the flags are separate words
exec "$CUDA_HOME/bin/nvcc" $ENVBUILD_NVCC_FLAGS "$@"

#!/usr/bin/env bash
# Usage: nvidia.sh FOLDER
# Makes FOLDER/include and FOLDER/lib hold NVIDIA's real headers and libraries, for the tests that
# check against them: links to a CUDA 13 toolkit with cuDNN 9, or else NVIDIA's PyPI packages.
set -euo pipefail

folder=$1
packages=(
    nvidia-cuda-runtime==13.0.96
    nvidia-cuda-crt==13.0.88
    nvidia-cuda-nvrtc==13.0.88
    nvidia-cublas==13.1.0.3
    nvidia-cufft==12.0.0.61
    nvidia-cusolver==12.0.4.66
    nvidia-nvjitlink==13.0.88
    nvidia-cudnn-cu13==9.19.0.56
)
# A toolkit often comes without this one, which is small.
nvml=nvidia-nvml-dev==13.0.87

fetch() {
    python3 -m venv "$folder/pip"
    "$folder/pip/bin/pip" install --quiet --no-deps --target "$folder/packages" "$@"
}

# link_all KIND FOLDER...
link_all() {
    local kind=$1 source
    shift
    mkdir -p "$folder/$kind"
    for source; do
        find "$(realpath "$source")/" -mindepth 1 -maxdepth 1 -exec ln -sfnt "$folder/$kind" {} +
    done
}

# The tables are complete as of these releases, and the tests of cuDNN's planner need 9.19.
is_usable_toolkit() {
    local file
    for file in include/{cuda,cudaTypedefs,cufftXt,cudnn,cublas_v2,cusolverDn}.h \
        lib64/{libcudart.so.13,libcufft.so.12,libcudnn.so.9,libcublas.so.13,libcusolver.so.12}; do
        [[ -e $1/$file ]] || return 1
    done
    grep -Eq '^#define CUDNN_MINOR +19$' "$1/include/cudnn_version.h"
}

rm -rf "$folder"
toolkit=${CUDA_HOME:-/usr/local/cuda}
if is_usable_toolkit "$toolkit"; then
    link_all include "$toolkit/include"
    link_all lib "$toolkit/lib64"
    if [[ ! -e $folder/include/nvml.h ]]; then
        fetch "$nvml"
        link_all include "$folder/packages/nvidia/cu13/include"
    fi
else
    echo "No CUDA 13 toolkit with cuDNN 9.19 in $toolkit: fetching NVIDIA's packages (1.4 GB) into $folder"
    fetch "${packages[@]}" "$nvml"
    link_all include "$folder"/packages/nvidia/{cu13,cudnn}/include
    link_all lib "$folder"/packages/nvidia/{cu13,cudnn}/lib
fi
touch "$folder/ready"

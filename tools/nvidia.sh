#!/usr/bin/env bash
# Usage: nvidia.sh FOLDER
# Makes FOLDER/include and FOLDER/lib hold NVIDIA's real headers and libraries, for the tests that
# check against them. The libraries are links to a CUDA 13 toolkit with cuDNN 9.19, or else NVIDIA's
# PyPI packages. Over them go the headers and the runtime of the releases that the tables follow.
set -euo pipefail

folder=$1
packages=(
    nvidia-cuda-nvrtc==13.0.88
    nvidia-cublas==13.1.0.3
    nvidia-cufft==12.0.0.61
    nvidia-cusolver==12.0.4.66
    nvidia-nvjitlink==13.0.88
    nvidia-cudnn-cu13==9.19.0.56
)
newest=(
    nvidia-cuda-runtime==13.5.76
    nvidia-cuda-crt==13.5.79
    nvidia-nvml-dev==13.5.79
    nvidia-cufft==12.5.0.65
    nvidia-cudnn-cu13==9.29.0.40
)

# fetch SUBFOLDER PACKAGE...
fetch() {
    [[ -d $folder/pip ]] || python3 -m venv "$folder/pip"
    "$folder/pip/bin/pip" install --quiet --no-cache-dir --no-deps --target "$folder/$1" "${@:2}"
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

# The tests of cuDNN's planner need 9.19.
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
else
    echo "No CUDA 13 toolkit with cuDNN 9.19 in $toolkit: fetching NVIDIA's packages (1.4 GB) into $folder"
    fetch packages "${packages[@]}"
    link_all include "$folder"/packages/nvidia/{cu13,cudnn}/include
    link_all lib "$folder"/packages/nvidia/{cu13,cudnn}/lib
fi
echo "Fetching NVIDIA's newest headers and runtime into $folder"
fetch newest "${newest[@]}"
find "$folder"/newest/nvidia/*/lib -type f ! -name libcudart.so.13 -delete
link_all include "$folder"/newest/nvidia/{cu13,cudnn}/include
link_all lib "$folder"/newest/nvidia/cu13/lib
touch "$folder/ready"

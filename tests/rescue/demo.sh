#!/usr/bin/env bash
# Usage: demo.sh BUILD_FOLDER
# Runs each job without libgpushim.so, where it must fail, and with it, where it must finish.
set -euo pipefail

build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset "${!GPUSHIM_@}" "${!GPUSIM_@}" CUDA_VISIBLE_DEVICES
export XDG_STATE_HOME=$scratch GPUSHIM_RUNTIME_DIR=$scratch

# job VARIABLE=VALUE... scenario ARGUMENT...
job() {
    env PATH="$build/clients:$PATH" LD_LIBRARY_PATH="$build/sim" "$@" 2>&1 |
        sed -e '/gpushim explain/d' -e 's/^/      /'
}

# show TITLE JOB...
show() {
    local status=0
    printf '\n%s\n  without gpushim:\n' "$1"
    shift
    job "$@" || status=$?
    if ((status != 1)); then
        echo "The demo is broken: this job should have failed." >&2
        exit 1
    fi
    echo "    FAILED"
    echo "  with gpushim:"
    job LD_PRELOAD="$build/libgpushim.so" "$@"
    echo "    FINISHED"
}

echo "This demo runs on gpushim's CUDA simulator. It needs no GPU and fills nobody's card."

show "1. greedy-pool: a TensorFlow-style pool leaves cuDNN and the kernels too little of 8 GiB" \
    GPUSIM_MEMORY=8G GPUSIM_DNN_HANDLE_MEMORY=300M GPUSIM_KERNEL_MEMORY=200M GPUSIM_KERNEL_STATUS=719 \
    scenario-dlopen greedy-pool tensorflow-2.1
show "2. starved-plan: after the pool and cuDNN, cuFFT cannot start (the cure is the reserve)" \
    GPUSIM_MEMORY=11G GPUSIM_DNN_HANDLE_MEMORY=550M scenario-dlopen starved-plan tensorflow-2.1
show "3. a cap: one job's cache fills a shared 1 GiB card, unless GPUSHIM_LIMIT=50% holds it" \
    GPUSIM_MEMORY=1G GPUSIM_STATE="$scratch/card" GPUSHIM_LIMIT=50% scenario hog
show "4. an FFT whose data fit on a 256 MiB card, and whose work area does not" \
    GPUSIM_MEMORY=256M scenario large-fft
show "5. a convolution whose tensors fit on that card, and whose workspace does not" \
    GPUSIM_MEMORY=256M scenario large-convolution

printf '\nAll of that was on the simulator. For a job of your own, type:\n\n'
printf '    LD_PRELOAD=%q python train.py\n' "$build/libgpushim.so"

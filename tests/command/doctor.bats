#!/usr/bin/env bats
# `gpushim doctor`: what it says of a machine, and of a command that it is given.

load ../common/log_helpers

doctor() {
    plain "$BUILD/gpushim" doctor "$@"
}

# with_only SONAME...: doctor on a machine that has only these of the simulator's libraries.
with_only() {
    local folder
    folder=$(mktemp -d -p "$BATS_TEST_TMPDIR")
    for soname; do ln -s "$SIM/$soname" "$folder"; done
    LD_LIBRARY_PATH=$folder gpushim doctor
}

setup() {
    common_setup
    export GPUSIM_COMPUTE=off GPUSIM_DRIVER_VERSION=13000 TMPDIR=$BATS_TEST_TMPDIR/temporary
    mkdir "$TMPDIR"
}

@test "doctor lists the cards, the driver and the libraries, and makes no context" {
    GPUSIM_DEVICES=2 GPUSIM_MEMORY=8G,6G GPUSIM_COMPUTE_MODE=default,exclusive \
        run -0 with_only libcuda.so.1 libcufft.so.11 libcudnn.so.9 libcudnn_cnn.so.9 libcudart.so.12
    assert_line "card      1: gpusim simulated GPU, capability 8.6, 6 GiB, exclusive mode"
    assert_line --regexp "^driver +for CUDA 13.0, /.*/libcuda.so.1$"
    assert_line --regexp "^cufft +cuFFT 11.4.1, /.*/libcufft.so.11$"
    assert_line --regexp "^cudnn +cuDNN 9.10.2, /"
    assert_line "No problem was found."
    refute grep -qs context-begin "$GPUSIM_TRACE"
}

@test "doctor names a card, a driver and libraries that are incompatible" {
    run -1 with_only libcuda.so.1 libcudnn.so.7
    assert_line --partial "cuDNN 7.6.5 is too old for a card of capability 8.6"
    GPUSIM_DRIVER_VERSION=11080 run -1 with_only libcuda.so.1 libcufft.so.11 libcudart.so.12
    assert_line --partial "CUDA 11.8, which is too old for libcufft.so.11, of CUDA 12"
    assert_line --partial "too old for libcudart.so.12"
    GPUSIM_CAPABILITY=7.0 run -1 with_only libcuda.so.1 libcufft.so.12
    assert_line --partial "cuFFT 12.4.0 is too new for a card of capability 7.0"
    GPUSIM_CAPABILITY=7.0 GPUSIM_DNN_VERSION=91100 run -1 with_only libcuda.so.1 libcudnn.so.9
    assert_line --partial "cuDNN 9.11.0 is too new for a card of capability 7.0"
    for pair in 7.0:91002 7.5:91100; do
        GPUSIM_CAPABILITY=${pair%:*} GPUSIM_DNN_VERSION=${pair#*:} run with_only libcuda.so.1 libcudnn.so.9
        assert_line --regexp "^cudnn +cuDNN 9\.1[01]\."
        refute_line --regexp "cuDNN [0-9.]+ is too new"
    done
    GPUSHIM_LIMIT=4096 run -1 with_only libcuda.so.1
    assert_line --partial "A setting is bad"
}

@test "doctor tells no card, the toolkit's stub and no driver apart" {
    GPUSIM_DEVICES=0 run -1 with_only libcuda.so.1
    assert_line --partial "CUDA_ERROR_NO_DEVICE (100). No card is visible"
    echo 'int cuInit(void) { return 34; }' | cc -shared -fPIC -xc - -o "$TMPDIR/libcuda.so.1"
    LD_LIBRARY_PATH=$TMPDIR run -1 gpushim doctor
    assert_line --partial "That libcuda is the toolkit's stub"
    ! ldconfig -p | grep -q libcuda.so.1 || skip "this machine has a driver"
    run -1 with_only libcufft.so.11
    assert_line --partial "There is no driver"
}

@test "with a command, doctor says which libraries were intercepted, and leaves nothing behind" {
    run -0 doctor -- sh -c 'faults hold-and-plan 1M 8; echo done'
    assert_line "done"
    assert_line --regexp "^cufft .*libcufft.so.11: intercepted, 1 call$"
    assert_line --regexp "^driver .*: intercepted, [0-9]+ calls$"
    assert_line --regexp "^cudnn .*: loaded, but no call was seen$"
    assert_line --regexp "^runtime .*libcudart.so.12$"
    refute_line --partial statically
    assert_no_log
    assert_equal "$(ls "$TMPDIR")" ""
}

@test "doctor judges the libraries that the command really loads, and names its failure" {
    CUDNN_MAJOR=7 GPUSIM_CAPABILITY=8.6 run -1 doctor -- faults-dlopen die-early used
    assert_line --partial "ended with status 137"
    assert_line --regexp "^  cuDNN 7.6.5 is too old"
    run -1 doctor -- faults hold-and-plan 1000M 8
    assert_line --partial "(library_starved): cufftPlan1d"
}

@test "doctor says so when nothing was intercepted" {
    run -1 doctor -- true
    assert_line --partial "No CUDA call was intercepted"
    run -1 doctor -- env -u LD_PRELOAD faults back-off 0
    assert_line --partial "No CUDA call was intercepted"
    run -1 doctor -- no-such-program
    assert_line "gpushim: no-such-program: command not found"
    run -2 doctor --frobnicate
}

@test "doctor says so when a program, or a library that it opens, links cuFFT or cuDNN statically" {
    cd "$TMPDIR"
    echo 'int cuInit(int); int cufftCreate(void) { return cuInit(0); } int main(void) { return cufftCreate(); }' |
        cc -xc - -o static-fft -L"$SIM" -lcuda
    run -1 doctor -- ./static-fft
    assert_line --partial "./static-fft links cuFFT statically. That copy is out of gpushim's reach"
    assert_line --regexp "^driver .*: intercepted, 1 call$"

    echo 'int cudnnCreate(void) { return 0; }' | cc -xc - -shared -fPIC -fvisibility=hidden -o libtorch_cuda.so
    run -1 doctor -- python3 -c 'import ctypes; ctypes.CDLL("./libtorch_cuda.so")'
    assert_line --partial "libtorch_cuda.so links cuDNN statically"
}

@test "NVIDIA's real cuFFT and cuDNN are named by their own versions" {
    LD_LIBRARY_PATH=$NVIDIA_LIB CUDA_VISIBLE_DEVICES=-1 run -1 gpushim doctor
    assert_line --regexp "^cufft +cuFFT 12\.[0-9.]+, $NVIDIA_LIB/libcufft.so.12$"
    assert_line --regexp "^cudnn +cuDNN 9\.19\.0, $NVIDIA_LIB/libcudnn.so.9$"
}

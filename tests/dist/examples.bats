#!/usr/bin/env bats
# The recipes of config/. MPI, torchrun and Jupyter are real. For Docker, Kubernetes, Apptainer and
# Slurm, the test does what the file asks of them.

load helpers

CONFIG=$ROOT/config

# What a program is told of its card, in MiB, as in device_mib=6144.
SHOW=(memory start 0 info)

use_tarball() {
    unpack "$(portable_tarball "$(uname -m)")" gpushim
    mkdir bin
    export PATH=$PWD/bin:$PWD/gpushim/bin:$PATH GPUSIM_MEMORY=10G GPUSIM_COMPUTE=off
    unset GPUSIM_TRACE
}

# stand_in NAME SCRIPT
stand_in() {
    printf '#!/usr/bin/env bash\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

# on_loopback COMMAND...: launchers listen on every address, so they get a network with no other.
on_loopback() {
    plain unshare --map-root-user --net sh -c 'busybox ip link set lo up && exec "$@"' - "$@"
}

# An image with glibc 2.17, a driver and one CUDA program, and no shell, /proc, /tmp or home.
make_image() {
    need_namespaces
    local probes
    probes=$BUILD/probes/$(uname -m)
    mkdir -p image/{bin,opt}
    cp -RL "$BUILD/sysroots/$(uname -m)/sysroot/lib64" image/lib64
    ln -s lib64 image/lib
    cp "$probes/sim/libcuda.so.1" image/lib64
    cp "$probes/clients/memory-dlopen" image/bin/memory
    IN_IMAGE=(env -i PATH=/bin GPUSIM_MEMORY=10G GPUSIM_COMPUTE=off)
    ENTER=("$(command -v unshare)" --map-root-user --pid --fork --root="$PWD/image")
}

instruction() {
    sed -n "s/^$1 //p" "$CONFIG/Dockerfile"
}

pod() {
    /usr/bin/python3 -c 'import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))' \
        <"$CONFIG/kubernetes-pod.yaml" | jq --raw-output ".spec | $1"
}

@test "the Dockerfile's steps give an image whose entrypoint protects a job" {
    make_image
    local pattern target entrypoint
    read -r pattern target < <(instruction COPY)
    mkdir "stage" "stage$target"
    compgen -G "$BUILD/dist/$pattern" | xargs cp -t "stage$target"
    busybox sh -c "$(instruction RUN | sed "s| /| stage/|g; s|tar |busybox &|")"
    read -r _ pattern target < <(instruction COPY | grep -e --from=)
    cp -R "stage$pattern" "image$target"
    mapfile -t entrypoint < <(instruction ENTRYPOINT | jq --raw-output '.[]')
    assert_equal "${entrypoint[*]}" "gpushim run --"

    run -0 "${IN_IMAGE[@]}" "$(instruction ENV | sed 's|${PATH}|/bin|')" GPUSHIM_LIMIT=6G \
        "${ENTER[@]}" "${entrypoint[@]}" "${SHOW[@]}"
    assert_line --regexp " device_mib=6144$"
}

@test "the pod's init container and variables protect an unmodified image" {
    make_image
    local copy variables mount
    mount=$(pod '.containers[0].volumeMounts[0].mountPath')
    assert_equal "$(pod '[.volumes[], (.initContainers[], .containers[]).volumeMounts[] | .name] | unique | length')" 1
    unpack "$(portable_tarball "$(uname -m)")" init/opt/gpushim
    mkdir "init$(pod '.initContainers[0].volumeMounts[0].mountPath')"
    mapfile -t copy < <(pod '.initContainers[0].command[] | sub("^/"; "init/")')
    "${copy[@]}"
    mv "init$(pod '.initContainers[0].volumeMounts[0].mountPath')" "image$mount"

    # Until the root changes, the loader complains of the preload.
    mapfile -t variables < <(pod '.containers[0].env[] | "\(.name)=\(.value)"')
    run -0 "${IN_IMAGE[@]}" "${variables[@]}" "${ENTER[@]}" "${SHOW[@]}" take linear 7G
    assert_line --regexp " device_mib=6144$"
    assert_line --partial '"refused_by":"limit"'
}

@test "the Apptainer recipe binds gpushim into the image, and leaves the host's preload behind" {
    use_tarball
    make_image
    stand_in apptainer '[[ "$1 $2 $3 $5" == "exec --nv --bind old.sif" && -z $LD_PRELOAD ]] || exit 9
        IFS=: read -r source target _ <<<"$4"
        cp -R "$source" "image$target" && exec '"${IN_IMAGE[*]@Q} ${ENTER[*]@Q}"' "${@:6}"'
    LD_PRELOAD=$SHIM run -0 "$CONFIG/apptainer.sh" old.sif --limit 6G -- "${SHOW[@]}"
    assert_line --regexp " device_mib=6144$"
}

@test "the Slurm script's workers, under real torchrun, are capped and in the job's group" {
    use_tarball
    need_namespaces
    stand_in scontrol 'printf "%s\n" 127.0.0.1 other'
    stand_in srun '[[ $SRUN_CPUS_PER_TASK == 16 ]] && exec "$@"'
    stand_in torchrun "exec '$FRAMEWORKS/bin/python' -m torch.distributed.run --local-addr 127.0.0.1 --rdzv-conf is_host=1 \"\$@\""
    SLURM_JOB_ID=42 SLURM_JOB_NODELIST=nodes SLURM_JOB_NUM_NODES=1 SLURM_GPUS_ON_NODE=2 \
        SLURM_CPUS_PER_TASK=16 run -0 on_loopback \
        "$CONFIG/slurm-torchrun.sh" --no-python "${SHOW[@]}" take linear 10G
    assert_equal "$(grep -c " device_mib=9216$" <<<"$output")" 2
    assert_equal "$(LOGS=gpushim-42 records start 'map(select(.rank) | [.rank, .settings.group]) | sort')" \
        '[[0,"auto:slurm-42"],[1,"auto:slurm-42"]]'
}

@test "the ranks of one mpirun share a group, and those of the next have another" {
    use_tarball
    need_namespaces
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    groups() { on_loopback "$CONFIG/mpirun.sh" 3 6G printenv GPUSHIM_GROUP </dev/null | uniq -c | xargs; }
    for launcher in mpirun.openmpi mpirun.mpich; do
        stand_in mpirun "exec $launcher \"\$@\""
        run -0 groups
        assert_output --regexp '^3 auto:mpi-[^ ]+$'
        refute_output "$(groups)"
        run -0 on_loopback "$CONFIG/mpirun.sh" 2 6G "${SHOW[@]}" </dev/null
        assert_equal "$(grep -c " device_mib=6144$" <<<"$output")" 2
    done
}

@test "a cell in the Jupyter kernel is capped" {
    use_tarball
    ln -s /usr/bin/python3 bin
    need_namespaces
    unset XDG_DATA_HOME "${!JUPYTER_@}"
    /usr/bin/jupyter-kernelspec install --user --name gpushim "$CONFIG/jupyter"
    cat >cell.py <<'END'
import ctypes
cuda, total = ctypes.CDLL("libcuda.so.1"), ctypes.c_size_t()
cuda.cuInit(0)
cuda.cuDeviceTotalMem_v2(ctypes.byref(total), 0)
print("device", total.value >> 20)
END
    # Not jupyter-run, which gives up on a busy machine after ten seconds.
    run -0 on_loopback python3 -c 'if True:
        from jupyter_client.manager import run_kernel
        with run_kernel(kernel_name="gpushim", startup_timeout=100) as kernel:
            kernel.execute_interactive(open("cell.py").read())'
    assert_line "device 6144"
}

@test "the site's set-up only watches, spares monitors, and lets a user opt in" {
    use_tarball
    ln -s "$CLIENTS/memory" bin/nvidia-smi
    logged_in() {
        plain GPUSHIM_CONFIG="$CONFIG/site/gpushim.conf" sh -c '. "$0"; . "$0"; exec "$@"' \
            "$CONFIG/site/profile.sh" "$@"
    }
    run -0 logged_in printenv LD_PRELOAD
    assert_output "$PWD/gpushim/lib/libgpushim.so"
    run -0 logged_in env
    refute_line --regexp '^GPUSHIM_(GROUP|OUTER)'
    run -0 env PATH=/no/gpushim /bin/sh -c '. "$0"; echo "[$LD_PRELOAD]"' "$CONFIG/site/profile.sh"
    assert_output "[]"
    GPUSHIM_MODE=on run -0 logged_in nvidia-smi start 0 take linear 6G take linear 6G
    assert_lines "take status=SUCCESS" "take status=OUT_OF_MEMORY"
    assert_no_log
    run -0 logged_in memory start 0 take linear 6G take linear 6G
    assert_lines "take status=SUCCESS" "take status=OUT_OF_MEMORY"
    assert_equal "$(records failure 'map(.refused_by)')" '["device"]'
    GPUSHIM_MODE=on run -0 logged_in memory start 0 take linear 6G
    assert_output "take status=OUT_OF_MEMORY"
}

@test "the lab's quota holds across one user's jobs" {
    use_tarball
    run -0 plain GPUSHIM_CONFIG="$CONFIG/site/quotas.conf" gpushim run -- memory start 0 take linear 3G \
        shell "env -u GPUSHIM_GROUP gpushim run -- memory start 0 take linear 2G take linear 1G"
    assert_equal "$(grep ^take <<<"$output" | xargs)" "take status=SUCCESS take status=OUT_OF_MEMORY take status=SUCCESS"
}

@test "each of two greedy servers gets its own share of one card" {
    use_tarball
    server() { echo "memory start 0 fill linear 1G shell 'touch $1; until [ -e $2 ]; do sleep 0.05; done' >$1.out"; }
    GPUSIM_MEMORY=24G GPUSIM_CONTEXT=300M GPUSIM_STATE=$PWD/cards \
        run -0 plain "$CONFIG/two-servers.sh" "$(server one two)" "$(server two one)"
    assert_equal "$(values_of granted "$(cat one.out two.out)" | xargs)" "14 7"
}

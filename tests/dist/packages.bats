#!/usr/bin/env bats
# What a fresh clone of HEAD installs and packages. Each job runs where that clone is gone.

load helpers

SCRATCH_SYSTEM=$ROOT/tests/dist/scratch_system.sh

setup_file() {
    unset PREFIX LIBDIR DESTDIR "${!MAKE@}" MFLAGS
    cd "$BATS_FILE_TMPDIR" || return
    git clone --quiet "$ROOT" clone
    env -u BUILD make -C clone install PREFIX="$PWD/installed" >install.out
    env -u BUILD make -C clone dist
    mv clone/build/dist packages
    tar -cf clone.tar clone
    rm -rf clone
}

# Gives a test the built clone, in a folder of its own.
restore_clone() {
    tar -xf "$BATS_FILE_TMPDIR/clone.tar"
    unset BUILD
}

need_scratch_system() {
    "$SCRATCH_SYSTEM" test -w /usr/local/lib -a -w /var/lib/dpkg 2>/dev/null ||
        skip "this needs root, user namespaces and overlayfs"
}

@test "the main job fails without gpushim" {
    run_main_job 1
    assert_output --partial torch.OutOfMemoryError
}

@test "the main job runs from the unpacked tarball" {
    unpack "$BATS_FILE_TMPDIR/packages/gpushim-$VERSION-linux-$(uname -m).tar.gz" tools
    run_main_job 0 tools/bin/gpushim run --
    assert_rescued
}

@test "the main job runs from a path with a space in it" {
    unpack "$BATS_FILE_TMPDIR"/packages/*.tar.gz "my tools"
    run_main_job 0 "my tools/bin/gpushim" run --
    assert_rescued
}

@test "the main job runs after make install in a prefix of the user's" {
    run_main_job 0 "$BATS_FILE_TMPDIR/installed/bin/gpushim" run --
    assert_rescued
    run -0 cat "$BATS_FILE_TMPDIR/install.out"
    assert_line --partial "The loader does not search $BATS_FILE_TMPDIR/installed/lib"
    assert_line "Put $BATS_FILE_TMPDIR/installed/bin first in PATH."
}

@test "the main job runs from the .deb's files" {
    dpkg-deb --extract "$BATS_FILE_TMPDIR"/packages/*.deb root
    run_main_job 0 root/usr/bin/gpushim run --
    assert_rescued
    (cd root && dpkg-deb --info "$BATS_FILE_TMPDIR"/packages/*.deb md5sums | md5sum --check --quiet)
    run -0 dpkg-deb --field "$BATS_FILE_TMPDIR"/packages/*.deb Depends
    assert_output --regexp '^libc6 \(>= 2\.[0-9]+\), libjansson4$'
}

# system_wide INSTALL REMOVE: the two are shell commands.
system_wide() {
    run -0 plain "$SCRATCH_SYSTEM" bash -euc '
        eval "$1"
        gpushim run --limit 64M memory start 0 info
        GPUSIM_MEMORY=256M LD_PRELOAD="libgpushim.so $3" "${@:4}"
        eval "$2"
        find /usr/{,local/}{bin,lib,include,share/{doc,man,bash-completion}} -maxdepth 2 \
            -name "*gpushim*" -printf "left: %p\n" 2>/dev/null || true
        ldconfig -p | sed -n "/gpushim/s/^/left: /p"' - "$1" "$2" "$STAND_INS" "${MAIN_JOB[@]}"
    assert_line --regexp " device_mib=64$"
    assert_rescued
    refute_line --partial "left: "
}

@test "after dpkg -i the bare LD_PRELOAD works, and removal leaves nothing" {
    need_scratch_system
    system_wide "dpkg --install $BATS_FILE_TMPDIR/packages/*.deb" "dpkg --remove gpushim"
}

@test "after a system's make install the bare LD_PRELOAD works, and uninstall leaves nothing" {
    need_scratch_system
    restore_clone
    system_wide "make -C clone install && rm -r clone/build" "make -C clone uninstall"
}

@test "install keeps to DESTDIR, PREFIX and LIBDIR, and uninstall takes only its own" {
    restore_clone
    local where=(DESTDIR="$PWD/a stage" PREFIX=/opt/it\'s LIBDIR=/opt/it\'s/lib64) top="a stage/opt/it's"
    mkdir -p "$top/bin" && touch "$top/bin/other"
    (umask 077 && make -C clone install "${where[@]}")
    for file in bin/gpushim lib64/libgpushim.so include/gpushim.h share/man/man1/gpushim.1 \
        share/bash-completion/completions/gpushim share/doc/gpushim/{docs/install.md,config/Dockerfile}; do
        assert [ -s "$top/$file" ]
    done
    assert_equal "$(find "$top" ! -perm -o+r)" ""
    run -0 plain "$top/bin/gpushim" run --limit 64M memory start 0 info
    assert_output --regexp " device_mib=64$"

    make -C clone uninstall "${where[@]}"
    assert_equal "$(find "a stage" ! -type d -o -name gpushim)" "$top/bin/other"
}

@test "the command finds a library that LIBDIR has put anywhere" {
    restore_clone
    local where=(DESTDIR="$PWD/stage" PREFIX=/opt/tools LIBDIR=/srv/libraries)
    make -C clone install "${where[@]}"
    mv stage moved
    run -0 moved/opt/tools/bin/gpushim run printenv LD_PRELOAD
    assert_output "$PWD/moved/srv/libraries/libgpushim.so"
    mv moved stage
    make -C clone uninstall "${where[@]}"
    assert_equal "$(find stage ! -type d)" ""
}

@test "a job that runs during an upgrade keeps its library" {
    restore_clone
    make -C clone install PREFIX="$PWD/local"
    run -0 plain local/bin/gpushim run --limit 64M memory start 0 \
        shell "make -s -C clone install PREFIX=$PWD/local" take linear 128M
    assert_line "take status=OUT_OF_MEMORY"
}

@test "packing again gives the same bytes" {
    restore_clone
    make -C clone dist
    diff -r clone/build/dist "$BATS_FILE_TMPDIR/packages"
}

@test "the card suite runs from the source and build/gpu-kit alone, with no make and no network" {
    restore_clone
    make -s -C clone gpu-kit
    mkdir -p bare/build tools
    git -C clone archive HEAD | tar -x -C bare
    cp -r clone/build/gpu-kit bare/build
    assert [ "$(du -sm bare | cut -f1)" -lt 64 ]
    for tool in cc as ld ar sed mkdir rm touch bash cat; do
        ln -s "$(command -v $tool)" tools
    done
    cd bare
    GPUSIM_STATE=$PWD/card TIME_LIMIT=600 run -0 plain unshare --map-root-user --net env PATH="$PWD/../tools" \
        /usr/bin/python3 -B -S tests/gpu/run.py --simulator selftest assumptions
    assert_line --regexp '^10 passed, 0 failed'
}

#!/usr/bin/env bats
# Settings that a script changes after `import torch`, on a card of 1 GiB.

load helpers

@test "a limit or a mode that is set after the import holds, also in a forked worker" {
    run -0 --separate-stderr python_shimmed settings.py set GPUSHIM_LIMIT=256M
    assert_output 256
    GPUSHIM_MODE=off run -0 --separate-stderr python_shimmed settings.py set GPUSHIM_LIMIT=256M GPUSHIM_MODE=on
    assert_output 256
    run -0 --separate-stderr python_shimmed settings.py fork
    assert_lines 128 1024
}

@test "a limit outlasts os.environ.clear(), but not an empty value" {
    GPUSHIM_LIMIT=256M run -0 --separate-stderr python_shimmed settings.py clear
    assert_output 256
    GPUSHIM_LIMIT=256M run -0 --separate-stderr python_shimmed settings.py set GPUSHIM_LIMIT=
    assert_output 1024
}

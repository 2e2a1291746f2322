# shellcheck shell=bash
# Counts of instructions. Subtracting a plain run from a shimmed one would count the simulator too,
# whose work changes with where its strings and objects happen to lie.

# shellcheck disable=SC2034 # for the files that load this one
CALLGRIND=("$(command -v valgrind)" --quiet --tool=callgrind --collect-systime=yes --compress-strings=no
    "--callgrind-out-file=$BATS_TEST_TMPDIR/profile")

# shim_cost: of the last run under CALLGRIND, the instructions of the shim and of what it called
# outside the simulator, its calls of the simulator, and its system calls.
shim_cost() {
    awk 'function add() { instructions += $2; system_calls += $3 }
         /^ob=/ { ours = /libgpushim/ }
         /^cob=/ { callee = $0 }
         /^calls=/ {
             calls = substr($1, 7); getline
             if (ours && callee ~ /\/sim\//) simulated += calls
             else if (ours && callee && callee !~ /libgpushim/) add()
             callee = ""; next
         }
         /^[0-9+*-]/ && ours { add() }
         END { print instructions + 0, simulated + 0, system_calls + 0 }' "$BATS_TEST_TMPDIR/profile"
}

#!/usr/bin/env bash
# Usage: lint.sh PYTHON_TOOLS_FOLDER COMPILER_FLAG...
set -euo pipefail

python_tools=$1
shift

files() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

echo "clang-format"
files '*.c' '*.h' '*.cpp' | xargs -0 clang-format --dry-run -Werror
echo "shellcheck"
files '*.sh' '*.bash' .ci/run | xargs -0 shellcheck --external-sources
# Left out for bats: each test is a subshell on purpose (2030, 2031), `run` sets $stderr (2154),
# helpers call a test's inner functions (2317), and jq has variables of its own (2016).
files '*.bats' | xargs -0 shellcheck --external-sources --exclude=SC2016,SC2030,SC2031,SC2154,SC2317
echo "ruff"
files '*.py' | xargs -0 "$python_tools/ruff" check --quiet
files '*.py' | xargs -0 "$python_tools/ruff" format --quiet --check
echo "mypy"
files '*.py' ':!tests' | xargs -0 "$python_tools/mypy" --strict --no-error-summary
echo "clang-tidy"
files '*.c' | xargs -0 -P "$(nproc)" -I FILE clang-tidy --quiet FILE -- "$@" 2>&1 |
    sed '/^[0-9]* warnings\{0,1\} generated\.$/d'

#!/usr/bin/env bash
# Usage: lint.sh PYTHON_TOOLS_FOLDER COMPILER_FLAG...
set -euo pipefail

python_tools=$1
shift

files() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

echo "clang-format"
files '*.c' '*.h' | xargs -0 clang-format --dry-run -Werror
echo "shellcheck"
files '*.sh' '*.bash' '*.bats' .ci/run | xargs -0 shellcheck --external-sources
echo "ruff"
files '*.py' | xargs -0 "$python_tools/ruff" check --quiet
files '*.py' | xargs -0 "$python_tools/ruff" format --quiet --check
echo "mypy"
files '*.py' ':!tests' | xargs -0 "$python_tools/mypy" --strict --no-error-summary
echo "clang-tidy"
files '*.c' | xargs -0 -P "$(nproc)" -I FILE clang-tidy --quiet FILE -- "$@" 2>&1 |
    sed '/^[0-9]* warnings\{0,1\} generated\.$/d'

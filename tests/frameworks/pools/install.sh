#!/usr/bin/env bash
# Usage: install.sh FOLDER NAME...
# Makes FOLDER/NAME a Python environment with the packages of NAME.txt, unless it has them already.
# That file's "# python: X.Y" line names its Python. One that is not on PATH comes from conda-forge.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
folder=$(realpath --canonicalize-missing "${1:?give a folder}")
shift

# create_environment VERSION PLACE
create_environment() {
    if "python$1" -c 'import ensurepip' 2>/dev/null; then
        "python$1" -m venv "$2"
    elif command -v micromamba >/dev/null; then
        # A cache of its own, so that nothing is left behind and the user's is not touched.
        CONDA_PKGS_DIRS=$2.packages micromamba create --quiet --yes --prefix "$2" \
            --override-channels --channel conda-forge "python=$1" pip
        rm -rf "$2.packages"
    else
        echo "install.sh: $2 needs python$1 with its venv module, or micromamba, on PATH" >&2
        return 1
    fi
}

for name; do
    requirements=$here/$name.txt
    place=$folder/$name
    version=$(sed -n 's/^# python: //p' "$requirements")
    if cmp -s "$requirements" "$place/ready"; then
        continue
    fi
    echo "Installing $name into $place"
    [[ -x $place/bin/python ]] || create_environment "$version" "$place"
    PIP_ROOT_USER_ACTION=ignore "$place/bin/python" -m pip install --quiet --no-cache-dir \
        --disable-pip-version-check --requirement "$requirements"
    cp "$requirements" "$place/ready"
done

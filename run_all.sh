#!/usr/bin/env bash
# Set up what is missing, then run the notebooks (see --help) or, with "test", the tests.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv
python=${PYTHON:-python3}
needs="filelock jupyterlab jupytext latex2mathml nbconvert openpyxl ot pandas papermill pyarrow
       pydantic requests seaborn sklearn tenacity torch tqdm"
[[ ${1:-} == test ]] && needs+=" distributed hatchling playwright pytest skada xdist"

# -I leaves the working folder off the path, so only what is installed counts.
has() {
    "$python" -I -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' "$@"
}

install() {
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        { echo "Python 3.11 or newer is needed; set PYTHON to one." >&2; exit 1; }
    echo "Setting up $venv. This takes a few minutes, once."
    "$python" -m venv "$venv"
    local pip=("$venv/bin/python" -m pip install --quiet --constraint "$root/constraints.txt")
    # On Linux, PyPI's torch brings gigabytes of CUDA, so try PyTorch's CPU index first.
    if [[ $(uname) == Linux ]]; then
        "${pip[@]}" --no-deps --retries 0 --timeout 10 torch \
            --index-url "${TORCH_INDEX_URL:-https://download.pytorch.org/whl/cpu}" 2>/dev/null || true
    fi
    "${pip[@]}" --editable "$root[test]"
    echo "$1" >"$venv/installed"
}

# shellcheck disable=SC2086
if [[ $(command -v "$python") == "$venv"/* ]] || ! has $needs; then
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    [[ $(cat "$venv/installed" 2>/dev/null) == "$wanted" ]] || install "$wanted"
    python=$venv/bin/python
fi

# The kernels must use this Python, and this checkout's package.
PATH=$(dirname "$(command -v "$python")"):$PATH
export PATH JUPYTER_PREFER_ENV_PATH=1 GENROTDA_ROOT=$root PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
if [[ ${1:-} == test ]]; then
    cd "$root"
    exec "$python" -m pytest "${@:2}"
fi
exec "$python" -P -m genrotda run "$@"

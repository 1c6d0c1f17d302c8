#!/usr/bin/env bash
# Set up what is missing, then run the notebooks, or another command (see --help).
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv
python=${PYTHON:-python3}
supported='^3\.1[1-4] (Linux x86_64|Linux aarch64|Darwin arm64)$'
needs="filelock furo holidays jupyterlab jupytext lazy_loader myst_nb nbconvert openpyxl ot pandas
       papermill pyarrow pydantic pylatexenc python_calamine requests seaborn sklearn
       sphinx-mathjax-offline tenacity torch tqdm vl_convert"
[[ ${1:-} == test ]] && needs+=" distributed hatchling playwright pytest skada xdist"
[[ ${1:-} == test || ${1:-} == docs ]] && needs+=" cogapp"

trap 'echo "Interrupted. Earlier outputs are untouched." >&2; exit 1' INT

# -I leaves the working folder off the path, so only what is installed counts.
has() {
    "$python" -I -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' "$@" 2>/dev/null
}

# Such as "3.13 Linux x86_64"; nothing if that Python does not run.
kind_of() {
    "$1" -I -c 'import platform as p; print("%s.%s" % p.python_version_tuple()[:2], p.system(), p.machine())' 2>/dev/null || true
}

give_up() {
    cat >&2 <<END
$1
The pinned versions need Python 3.11 to 3.14, on Linux (x86-64 or ARM64) or on macOS 14 or newer
with Apple silicon.
  Another Python:  PYTHON=python3.13 ./run_all.sh
  An Intel Mac:    use a Linux container, or try conda with environment.yml (docs/run-the-study.md)
  Windows:         run this inside WSL
END
    exit 1
}

install() {
    local kind
    kind=$(kind_of "$python")
    [[ -n $kind ]] || give_up "Cannot run $python."
    [[ $kind =~ $supported ]] || give_up "$python is Python $kind."
    echo "Setting up $venv. This takes a few minutes, once."
    if [[ $kind == "$(kind_of "$venv/bin/python")" ]]; then
        "$python" -m venv "$venv"
    else
        "$python" -m venv --clear "$venv"
    fi
    local pip=("$venv/bin/python" -m pip install --quiet --constraint "$root/constraints.txt")
    # On Linux, PyPI's torch brings gigabytes of CUDA, so try PyTorch's CPU index first.
    if [[ $kind == *Linux* ]]; then
        "${pip[@]}" --no-deps --retries 0 --timeout 10 torch \
            --index-url "${TORCH_INDEX_URL:-https://download.pytorch.org/whl/cpu}" 2>/dev/null || true
    fi
    "${pip[@]}" --editable "$root[test]" || give_up "pip failed, as shown above. Check the network."
    echo "$1" >"$venv/installed"
}

# shellcheck disable=SC2086
if [[ $(command -v "$python") == "$venv"/* ]] || ! has $needs; then
    installed=$(cat "$venv/installed" 2>/dev/null || true)
    in_venv=$(kind_of "$venv/bin/python")
    # .venv keeps a Python that is supported, unless PYTHON names another.
    [[ -z ${PYTHON:-} && $in_venv =~ $supported ]] && python=$venv/bin/python
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    [[ $installed == "$wanted" && $in_venv == "$(kind_of "$python")" ]] || install "$wanted"
    python=$venv/bin/python
fi

# The kernels must use this Python, and this checkout's package.
PATH=$(dirname "$(command -v "$python")"):$PATH
export PATH JUPYTER_PREFER_ENV_PATH=1 GENROTDA_ROOT=$root PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
case ${1:-} in
    test) cd "$root" && exec "$python" -m pytest "${@:2}" ;;
    docs) cd "$root" && exec "$python" -m cogapp -r -P -U -n utf-8 -I docs -p "import results" "${@:2}" README.md docs/*.md ;;
    run | check | report | homework | grade | forecast | backtest) exec "$python" -P -m genrotda "$@" ;;
    *) exec "$python" -P -m genrotda run "$@" ;;
esac

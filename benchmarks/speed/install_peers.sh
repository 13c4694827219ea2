#!/usr/bin/env bash
# Install the systems that the speed benchmark compares samevoice with, each in an environment of its own.
#
#   install_peers.sh FOLDER [kaldi|scikit-learn|bob|resemblyzer]...
#
# Without names it installs all four. Kaldi needs micromamba; the others need Python 3.11, which PYTHON may name.
set -uo pipefail

usage() {
    echo "usage: $0 FOLDER [kaldi|scikit-learn|bob|resemblyzer]..." >&2
    exit 2
}

# pip_into NAME ARGUMENT...
pip_into() {
    local home="$folder/$1"
    shift
    { [ -x "$home/bin/pip" ] || "${PYTHON:-python3}" -m venv "$home"; } &&
        "$home/bin/pip" install --quiet --no-cache-dir --disable-pip-version-check "$@"
}

install_kaldi() {
    micromamba create --quiet --yes --root-prefix "$folder/mamba" --prefix "$folder/kaldi" \
        --override-channels --channel conda-forge 'kaldi=5.5.1172=cpu*'
}

# The benchmark times its E and M steps, which are private, so the release is fixed.
install_scikit-learn() {
    pip_into scikit-learn scikit-learn==1.9.1
}

# bob's dependencies break on later releases of these two, so it cannot share the current scikit-learn.
install_bob() {
    pip_into bob bob.learn.em==3.3.1 scikit-learn==1.5.2 'pandas<2.3'
}

# Resemblyzer asks for webrtcvad, which needs a compiler; webrtcvad-wheels is the same module, built.
install_resemblyzer() {
    pip_into resemblyzer torch==2.13.0 librosa webrtcvad-wheels && pip_into resemblyzer --no-deps Resemblyzer==0.1.4
}

[[ $# -ge 1 && $1 != -* ]] || usage
target=$1
shift
[ $# -gt 0 ] || set -- kaldi scikit-learn bob resemblyzer
for peer; do
    declare -F "install_$peer" >/dev/null || usage
done
mkdir -p "$target" && folder=$(cd "$target" && pwd) || exit 1

status=0
for peer; do
    # The benchmark looks for this mark, so that it shows a half-installed peer as missing.
    rm -f "$folder/$peer/.installed"
    if "install_$peer"; then
        touch "$folder/$peer/.installed"
        echo "$peer: installed"
    else
        echo "$peer: failed" >&2
        status=1
    fi
done
exit $status

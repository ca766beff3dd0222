#!/usr/bin/env bash
# Installs the real programs that the integration tests and benchmarks run. Needs Debian 12 and
# root. What is not a Debian package goes under .components/.
set -euo pipefail
cd "$(dirname "$0")/../.."
components=$PWD/.components
mkdir -p "$components"

packages=(
    bzip2 chromium curl default-jdk-headless elfutils g++ gdb golang-go iproute2 lldb munge
    nginx-light postgresql-15 prometheus runsc rustc slurm-wlm strace systemd time util-linux
)
command -v node >/dev/null || packages+=(nodejs)
missing=()
for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
done
if ((${#missing[@]})); then
    # The tests start their own servers on loopback, so the packages must not start theirs.
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
        printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
        trap 'rm /usr/sbin/policy-rc.d' EXIT
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

command -v micromamba >/dev/null || {
    echo "micromamba is needed for the conda-forge components: see mamba.readthedocs.io" >&2
    exit 2
}
conda() {
    local prefix=$components/$1
    shift
    [[ -e $prefix/.done ]] && return
    rm -rf "$prefix"
    micromamba create -y -q -p "$prefix" -c conda-forge "$@"
    touch "$prefix/.done"
}
conda llama 'llama.cpp=*=cpu*'
conda actionlint actionlint
conda kubectl kubernetes-client
for version in 2.17 2.28 2.39; do conda "glibc-$version" "sysroot_linux-64=$version"; done
for version in 3.10 3.11 3.12 3.13; do conda "python-$version" "python=$version"; done

# An environment of its own: a CUDA build of torch brings NCCL and cuBLAS wheels with it.
if [[ ! -e $components/torch/.done ]]; then
    "$components/python-3.11/bin/python" -m venv --clear "$components/torch"
    "$components/torch/bin/pip" install -q torch==2.13.0 numpy setproctitle
    touch "$components/torch/.done"
fi

# The other line of the bindings, which cannot share an environment with the first.
if [[ ! -e $components/cu13/.done ]]; then
    "$components/python-3.12/bin/python" -m venv --clear "$components/cu13"
    "$components/cu13/bin/pip" install -q 'cuda-bindings>=13.0.1,<14' cupy-cuda13x nvmath-python \
        nvidia-ml-py pytest pytest-timeout
    touch "$components/cu13/.done"
fi

#!/usr/bin/env bash
# Python for 64-bit ARM Linux under QEMU, with the ARM wheels of srtf's dependencies.
#   scripts/arm_python.sh install      needs micromamba and pip
#   scripts/arm_python.sh ARGUMENTS    runs it, with this checkout's srtf
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
home="${ARM_HOME:-$checkout/.venv-arm}"
glibc=28

install() {
  rm -rf "$home"
  micromamba create --yes --quiet --platform linux-aarch64 --channel conda-forge \
    --prefix "$home" python=3.11 libstdcxx "sysroot_linux-aarch64=2.$glibc"
  # ONNX Runtime crashes in Debian 12's QEMU, which is older.
  micromamba create --yes --quiet --channel conda-forge --prefix "$home/qemu" qemu-execve-aarch64
  local platforms=(--platform=manylinux2014_aarch64)
  for version in $(seq 17 $glibc); do
    platforms+=("--platform=manylinux_2_${version}_aarch64")
  done
  "${PYTHON:-python3}" -m pip install --quiet --no-compile --only-binary=:all: "${platforms[@]}" \
    --python-version 3.11 --upgrade --target "$home/lib/python3.11/site-packages" "$checkout[test]"
  rm -rf "$home"/lib/python3.11/site-packages/srtf{,-*} # The checkout's own is run.
}

run() {
  export PYTHONHOME="$home" PYTHONPATH="$checkout"
  unset PYTHONDONTWRITEBYTECODE
  # Python takes this script for itself, so the processes that it starts are emulated too.
  exec "$home/qemu/bin/qemu-execve-aarch64" -cpu cortex-a76 -0 "$checkout/scripts/arm_python.sh" \
    -L "$home/aarch64-conda-linux-gnu/sysroot" "$home/bin/python3.11" "$@"
}

if [ "${1:-}" = install ]; then
  install
else
  run "$@"
fi

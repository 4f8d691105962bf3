#!/bin/sh
# Runs the tests of the kernels and the index on a copy that is compiled with AddressSanitizer.
# It needs GCC.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
CC=gcc CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fwrapv" \
    python -m hatchling build --target wheel --directory "$scratch"
python -m zipfile --extract "$scratch"/*.whl "$scratch"
cp -r chaos tests pyproject.toml "$scratch"
cd "$scratch"
# Python does not free everything as it exits, and its own allocator would hide small overruns.
LD_PRELOAD=$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
    python -m pytest --quiet --capture=sys tests/kernels tests/index tests/read

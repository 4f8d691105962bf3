#!/bin/sh
# Generates the Python stubs and the OpenAPI document from proto/. With --check, fails if the
# committed stubs differ.
set -eu
cd "$(dirname "$0")/.."
out=.
if [ "${1:-}" = --check ]; then
    out=$(mktemp -d)
    trap 'rm -rf "$out"' EXIT
fi
python scripts/protoc.py -Iproto --python_out="$out" --grpc_python_out="$out" \
    --mypy_out=quiet:"$out" --mypy_grpc_out=quiet:"$out" $(find proto -name '*.proto' | sort)
if [ "$out" = . ]; then
    document=$(python scripts/openapi.py)
    printf '%s\n' "$document" > docs/openapi.json
else
    for package in rankshard/v1 rankshard/internal; do
        diff -r -x __init__.py -x __pycache__ "$out/$package" "$package" >&2 ||
            { echo "The stubs are out of date: run 'make stubs'." >&2; exit 1; }
    done
fi

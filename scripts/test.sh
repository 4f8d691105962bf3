#!/bin/sh
# Lints, and runs every test. The tests on servers leave the cores idle for part of the time, so
# lint and the tests that only compute run beside them, at a priority that does not disturb them.
set -u
cd "$(dirname "$0")/.."
computing=$(echo tests/model tests/index tests/kernels tests/read tests/chaos/test_checker*.py \
    tests/chaos/test_model.py tests/chaos/test_simulator.py tests/chaos/test_virtual_loop.py)
log=$(mktemp)
trap 'rm -f "$log"' EXIT

nice -n 15 sh -c "pytest --quiet --timeout 1200 $computing; tested=\$?
    make --no-print-directory lint && exit \$tested" > "$log" 2>&1 &
beside=$!
trap 'pkill -P $beside; exit 130' INT TERM
pytest --numprocesses 2 --dist loadfile $(printf -- '--ignore=%s ' $computing)
status=$?
wait $beside || status=1
cat "$log"
exit $status

#!/bin/sh
# Lints, and runs every test. Most tests wait for servers for part of their time, so the long builds
# and the benchmark run beside the first of them, which are light. After those come the tests that
# only compute, and lint, at a priority that does not disturb the tests of faults.
set -u
cd "$(dirname "$0")/.."
long="tests/bench tests/cli/test_wheel.py tests/client/test_distribution.py"
computing=$(echo tests/model tests/index tests/kernels tests/read tests/chaos/test_checker*.py \
    tests/chaos/test_model.py tests/chaos/test_simulator.py tests/chaos/test_virtual_loop.py)
log=$(mktemp)
trap 'rm -f "$log"' EXIT

beside() {
    failed=0
    pytest --quiet $long || failed=1
    nice -n 15 pytest --quiet --timeout 1200 $computing || failed=1
    nice -n 15 make --no-print-directory lint || failed=1
    return $failed
}

beside > "$log" 2>&1 &
job=$!
# A job in the background does not hear Ctrl-C.
trap 'running=$(pgrep -P $job); kill $job $running; exit 130' INT TERM
pytest --numprocesses 2 --dist loadfile $(printf -- '--ignore=%s ' $long $computing)
status=$?
wait $job || status=1
cat "$log"
exit $status

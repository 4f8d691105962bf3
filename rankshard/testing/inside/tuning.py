"""The test cluster's bounds and settings. Seconds are the loop's, which skips idle ones."""

EPOCH_SECONDS = 0.1
# Leases, old versions and loaded revisions outlast any test, and any pause in a debugger.
LASTING_SECONDS = 30 * 86_400
LOOK_SECONDS = 0.05
# For the leader to do all that is due. Only a fault takes so long.
SETTLE_SECONDS = 600.0
STOP_GRACE_SECONDS = 0.01

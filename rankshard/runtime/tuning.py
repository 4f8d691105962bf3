"""The bounds and time-outs that all three servers share."""

# The process
MIDDLE_COLLECTION_SECONDS = 3
# A full collection stops a server with thousands of boards for a tenth of a second or more. So
# between these two bounds, it is given a share of the time that is too small to show in a p99.
FULL_COLLECTION_SECONDS = 30
LONGEST_UNCOLLECTED_SECONDS = 600
FULL_COLLECTION_SHARE = 0.0003
# Freed memory goes back to the system in a calm second, or else once in a long while: it takes
# tens of milliseconds, and a busy server would soon ask for it again.
RELEASE_SECONDS = 5
BUSY_RELEASE_SECONDS = 120
CALM_CPU_SECONDS = 0.1
# Of the threads that do heavy work, which can wait a little for a core while a read cannot.
WORKER_NICENESS = 10
LAST_TASKS_SECONDS = 2.0

# Tasks
# Work on fewer keys than this is quicker than a hop to a thread.
INLINE_KEYS = 4_000
# The longest pauses before failed work is tried again. An outage ends, and should be followed at
# once. Bad data stays bad.
OUTAGE_PAUSE_SECONDS = 2.0
FAULT_PAUSE_SECONDS = 60.0

# gRPC
INTERNAL_MESSAGE_BYTES = 512 * 2**20
# The limit on calls bounds these, and large requests should not crowd them out.
UNBUDGETED_BYTES = 16 * 1024
CERTIFICATE_LOOK_SECONDS = 1.0

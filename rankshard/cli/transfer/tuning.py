"""The bounds of an import."""

from datetime import timedelta

# In a CSV, one unusual row sends this many through the checks one by one.
ROWS_CHECKED_AT_ONCE = 200
# So many lines at the top may show which decimal mark the file has.
SAMPLE_LINES = 1_000

LONGEST_LINE_CHARACTERS = 2**20
# A JSON document is read whole, and then takes about ten times its size.
LONGEST_DOCUMENT_CHARACTERS = 2**26

# The sort holds a run's rows, and two blocks of each run that it merges. Where rows are wide, as
# with metadata, the bounds in bytes come first.
RUN_ROWS = 100_000
RUN_BYTES = 24 * 2**20
BLOCK_ROWS = 1_000
BLOCK_BYTES = 2**18
RUNS_MERGED_AT_ONCE = 64

CALLS_IN_FLIGHT = 6
# Of a call's records. Its events take little more, and so stay far below MAX_MESSAGE_BYTES.
CALL_BYTES = 4 * 2**20

MOST_ROWS_NAMED = 100
MOST_REPEATS_NAMED = 5
# Of the rows that share one remedy.
MOST_LINES_LISTED = 5
PREVIEW_ENTRIES = 20

SCAN_MEMBERS = 10_000
# As long as a client retries a write by default.
SETTLE = timedelta(seconds=10)
# Players whose scores differ at first sight are watched, so many at a time.
PLAYERS_WATCHED = 100_000
LOOKS_PER_SETTLING = 5
# A player whose score never rests is watched for so many settling times.
MOST_SETTLINGS = 3
MOST_MENDING_ROUNDS = 3

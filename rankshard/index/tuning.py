"""The sizes at which runs are packed, merged and rewritten."""

# Steps are undone this many at a time, so that a version from minutes ago needs few runs.
BLOCK_STEPS = 16
# What Python and NumPy spend on a step beside its keys.
STEP_OVERHEAD_BYTES = 700
# Fewer keys than this would not repay the tables of a packing of their own.
FITTED_KEYS = 8_192
# Of a key with details, only the head and so many more bytes are packed. The rest is mostly
# metadata, and several times quicker to copy.
PACKED_BEFORE_DETAILS = 16
# How many keys are unpacked at a time.
CHUNK_KEYS = 2**15
# The base is rewritten once the runs on top of it hold about this share of its keys.
BASE_REWRITE_SHARE = 1 / 10
# A run is merged with the newer ones unless it is this many times their size.
TIER_RATIO = 3

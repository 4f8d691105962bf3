"""What both ends of a gRPC connection do to notice, within 15 s, that it has gone silent."""

# etcd hangs up on pings that are less than 5 s apart.
PING_EVERY_MS = 10_000
PING_PATIENCE_MS = 5_000

# Only while a call is open, which is all that etcd allows.
KEEPALIVE_IN_CALLS = [
    ("grpc.keepalive_time_ms", PING_EVERY_MS),
    ("grpc.keepalive_timeout_ms", PING_PATIENCE_MS),
    ("grpc.http2.ping_timeout_ms", PING_PATIENCE_MS),
    # Or else a quiet stream would get only two.
    ("grpc.http2.max_pings_without_data", 0),
]
# So that a link which died while idle is replaced before the next call.
KEEPALIVE = [*KEEPALIVE_IN_CALLS, ("grpc.keepalive_permit_without_calls", 1)]
SERVER_KEEPALIVE = [
    *KEEPALIVE,
    ("grpc.http2.min_ping_interval_without_data_ms", PING_EVERY_MS // 2),
]

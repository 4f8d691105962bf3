"""Seeded writers and readers. They use the bare gRPC stubs, so that no retry hides a failure."""

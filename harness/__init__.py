"""Real etcd, PostgreSQL and Valkey on loopback, for the tests, the chaos runs and the benchmark."""

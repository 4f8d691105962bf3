"""Generated stubs of the calls inside the cluster."""

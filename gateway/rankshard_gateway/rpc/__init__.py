"""What only the gRPC port needs."""

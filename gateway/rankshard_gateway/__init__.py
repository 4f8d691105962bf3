"""The gateway: the stateless public face of the cluster, over gRPC and HTTP."""

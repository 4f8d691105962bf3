"""Keys as columns of bytes, and changes to them. No I/O."""

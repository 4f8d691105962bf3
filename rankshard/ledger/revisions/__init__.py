"""The stored boards of FINAL seasons."""

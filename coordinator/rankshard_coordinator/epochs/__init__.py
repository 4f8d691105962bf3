"""A board, and the step from one of its versions to the next."""

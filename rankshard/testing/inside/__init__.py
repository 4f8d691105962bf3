"""The production servers on one loop, which skips the time that they would wait."""

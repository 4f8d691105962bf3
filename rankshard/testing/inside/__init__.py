"""The production servers on one loop, with none of their waits."""

"""The parts that run while this coordinator leads."""

"""The loops of the write path: over byte strings of any length, messages, and score events."""

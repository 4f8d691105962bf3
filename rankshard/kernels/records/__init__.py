"""The loops over byte strings of any length, messages, and score events."""

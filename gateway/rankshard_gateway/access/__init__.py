"""Who may call what: roles, keys that are limited to some seasons, and callers with no key."""

"""The stored format of public objects, and the migration from each older one."""

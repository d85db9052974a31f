"""A module a file format, and the parts that they share. Use them through `reading` and `writing`."""

"""Python's `for` loops, as recurrences, sums and further dimensions."""

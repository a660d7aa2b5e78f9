"""From replicates to intervals, tests and tables."""

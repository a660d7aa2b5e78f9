"""What calibrates an interval: degrees of freedom, and each replicate's own standard error.

They are found for any linear combination of a run's components, at the time that it is asked for.
"""

"""Solvers turn draws into replicates. They never draw."""

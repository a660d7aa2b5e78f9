"""Numerics on arrays. Nothing here knows of estimators or schemes.

Coefficients are held as rows ``[intercept, *slopes]``, one row an output, with an intercept of 0
in a model that has none.
"""

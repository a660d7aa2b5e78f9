"""Speed and coverage studies. Run them from the repository root with ``python -m``."""

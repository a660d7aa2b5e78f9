"""What every other package rests on: types, messages, warnings and threads."""

"""Reasoning about subscripts, and the rewriting of statements that rests on it."""

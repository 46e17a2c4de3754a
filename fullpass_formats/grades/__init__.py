"""Verdicts, the grade of a task, and the scores made from them."""

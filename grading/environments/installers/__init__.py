"""Find or install what a task with no image needs: Python, Node, their packages, and Chromium."""

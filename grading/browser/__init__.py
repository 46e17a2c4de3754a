"""Open a built app in a sandboxed Chromium and observe it."""

"""Where a task's commands run: the sandbox or a container, behind one interface."""

"""Archives, file names and folders that strangers made, read within limits."""

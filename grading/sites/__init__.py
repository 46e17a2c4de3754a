"""An app as a site that can be started and stopped: static files, or a server."""

"""An importer for each format. `importers/recognition.py` lists them."""

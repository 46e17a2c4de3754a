"""A reader for each harness's log. `logs/reader.py` lists them."""

"""How results arrive: uploads, validation, grading jobs and the write API."""

cd /tests/project && tests=(*_test.py) && cd "$OLDPWD"
python3 -m pytest -p no:cacheprovider --junitxml=/logs/verifier/junit.xml "${tests[@]}"

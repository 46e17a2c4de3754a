gotestsum --junitfile /logs/verifier/junit.xml -- -count=1 .

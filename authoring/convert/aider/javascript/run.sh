JEST_JUNIT_OUTPUT_DIR=/logs/verifier JEST_JUNIT_CLASSNAME='{filepath}' \
  jest --runInBand --config package.json --reporters default --reporters jest-junit -- ./*.spec.js

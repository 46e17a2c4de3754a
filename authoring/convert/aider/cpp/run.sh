exercise=$(basename "$PWD") build=$(mktemp -d)
rm -rf test && cp -r /opt/shared/0/test .
cmake -B "$build" -DEXERCISM_RUN_ALL_TESTS=1 -DEXERCISM_COMMON_CATCH=1 \
  -DCMAKE_PROJECT_INCLUDE=/opt/catch.cmake -DCMAKE_CXX_COMPILER_WORKS=1
make -C "$build" "$exercise"
"$build/$exercise" --reporter junit --warn NoTests --durations yes | tee /logs/verifier/junit.xml

# This is what `gradle test` does with these build files, in a third of its time.
libraries="/opt/libraries/$(sha256sum < build.gradle | cut -c-16)/*" classes=$(mktemp -d)
shopt -s globstar
# Only the compiler runs unoptimised. Some solutions search for long, and need the usual speed.
javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -g -proc:none -cp "$libraries" -d "$classes" \
  src/{main,test}/java/**/*.java
java -ea -Xmx512m -cp "$libraries:$classes" org.junit.platform.console.ConsoleLauncher \
  execute --scan-classpath "$classes" --include-classname '.*' --fail-if-no-tests \
  --disable-banner --disable-ansi-colors --reports-dir /logs/verifier

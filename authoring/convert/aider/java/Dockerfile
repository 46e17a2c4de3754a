FROM docker.io/library/gradle:8.11.1-jdk21
ENV GRADLE_USER_HOME=/opt/gradle-home
COPY shared /opt/shared
# Gradle fetches the libraries of each distinct build.gradle, into a folder named by its digest.
RUN cd /opt/shared && ls -d */ | sed 's/\(.*\)\//include "\1"/' > settings.gradle \
 && for file in */build.gradle; do \
      printf '%s\n' '' \
        'dependencies { testRuntimeOnly "org.junit.platform:junit-platform-console" }' \
        'tasks.register("libraries", Copy) {' 'from configurations.testRuntimeClasspath' \
        'from configurations.testCompileClasspath' 'duplicatesStrategy = "exclude"' \
        "into '/opt/libraries/$(sha256sum < "$file" | cut -c-16)' }" > /tmp/more \
      && cat /tmp/more >> "$file"; \
    done \
 && JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 gradle --no-daemon libraries

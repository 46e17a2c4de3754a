FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends cmake g++ make libboost-date-time-dev libtbb-dev \
 && rm -rf /var/lib/apt/lists/*
COPY shared /opt/shared
# Catch's main takes several times as long to compile as an exercise, so it is compiled once.
RUN g++ -std=c++17 -c /opt/shared/0/test/tests-main.cpp -o /opt/catch.o \
 && printf '%s\n' 'add_library(catchlib OBJECT IMPORTED)' \
      'set_property(TARGET catchlib PROPERTY IMPORTED_OBJECTS /opt/catch.o)' > /opt/catch.cmake

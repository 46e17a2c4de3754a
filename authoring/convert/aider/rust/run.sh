# Rust's test runner writes JUnit XML only if it may use unstable options. The compiler may not.
cat > /tmp/runner <<'END'
set -o pipefail
name=$(basename "$1")
RUSTC_BOOTSTRAP=1 "$@" -Z unstable-options --format junit | tee "/logs/verifier/${name%-*}.xml"
END
cargo --config "target.'cfg(all())'.runner = ['bash', '/tmp/runner']" \
  test --no-fail-fast --test '*' -- --include-ignored

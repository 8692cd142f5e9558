"""The performance gate behind ci/compare-perf. It needs only the standard library, and installs the rest."""

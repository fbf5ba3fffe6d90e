"""Tests of limits, too slow for the suite. No file is named test_*, so only the benchmark runs them."""

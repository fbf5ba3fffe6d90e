"""`docs check`: where the documents contradict each other."""

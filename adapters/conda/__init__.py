"""Programs from conda-forge, downloaded on first use."""

"""What people asked and nothing answered, and the ways in which that gets an answer."""

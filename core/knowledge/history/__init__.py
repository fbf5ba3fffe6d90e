"""What people said in channels that keep their history."""

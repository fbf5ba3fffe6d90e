"""Free text: planning it, having agents do the steps, and checking what they did."""

"""Acting: governed tools, and the approvals that some of them wait for."""

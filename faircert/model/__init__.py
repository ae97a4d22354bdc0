"""What people, metrics, outcomes and claims are, and their exact meaning."""

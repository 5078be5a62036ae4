"""Change which servers stand behind a load balancer without dropping requests."""

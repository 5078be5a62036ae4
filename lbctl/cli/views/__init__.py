"""Ways of showing balancers, plans and runs."""

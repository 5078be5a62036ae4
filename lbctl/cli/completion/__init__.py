"""Shell completion, from the names that earlier commands saw. It never uses the network."""

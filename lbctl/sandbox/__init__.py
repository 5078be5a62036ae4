"""Local emulators of the clouds' HTTP APIs. Their servers and traffic are simulated."""

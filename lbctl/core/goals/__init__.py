"""Each command as a pure function from its arguments and a fleet to a goal."""

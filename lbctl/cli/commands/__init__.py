"""One file a command. Each imports what it needs when it runs, not when it is declared."""

"""Questions, asked only on a terminal.

A guide turns answers into the arguments that a command lacks, and changes nothing. The command
then runs as if they had been typed, so the equivalent command that is printed is the one that ran.
"""

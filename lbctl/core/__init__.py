"""The model and every decision about it, with no input or output."""

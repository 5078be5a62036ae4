"""Observes providers and carries plans out. Reports progress as events."""

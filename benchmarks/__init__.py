"""lbctl's speed, each figure beside its baseline. docs/performance.md has the method."""

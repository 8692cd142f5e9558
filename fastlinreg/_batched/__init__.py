"""Many fits in one call: groups, stacks and windows."""

"""The plugin contract: methods, blocks, parameter types, the hooks, the registry and the checks."""

"""The plugin contract: methods, blocks of features, parameter types, the hooks, the registry and the checks."""

"""The plugin contract: kinds, parameter types, the hook, the registry and the checks."""

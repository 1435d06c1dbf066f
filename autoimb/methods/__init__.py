"""The built-in methods. Each module with an `autoimb_methods` hook is registered like any plugin."""

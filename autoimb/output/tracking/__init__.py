"""Logging to MLflow. `address`, `tracker` and `views` do not import it, as that takes seconds."""

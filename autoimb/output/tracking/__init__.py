"""Logging to MLflow. Importing this package does not import MLflow: a process of its own does the work."""

from autoimb.output.tracking.address import public_address
from autoimb.output.tracking.tracker import Logged, Tracker, log_comparison

__all__ = ["Logged", "Tracker", "log_comparison", "public_address"]

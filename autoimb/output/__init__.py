"""What a run leaves behind: its folder, its report and its MLflow runs."""

"""What people read: the summary, the report, MLflow's runs, pictures and CSV files."""

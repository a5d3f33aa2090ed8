"""What every stage shares: the run's settings, folder, processes and handling of Ctrl-C."""

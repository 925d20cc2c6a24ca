"""Ray Data, Train and Tune. Imported only when a job has work to run."""

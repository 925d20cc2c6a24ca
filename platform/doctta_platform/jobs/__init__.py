"""Running any kind of job: its attempts, its workers and its status."""

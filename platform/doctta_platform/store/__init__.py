"""The only state: each tenant's datasets, models and jobs."""

"""Why the scheduler cannot place a GPU pod."""

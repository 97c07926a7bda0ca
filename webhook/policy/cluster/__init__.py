"""What the rules know of the cluster, and the questions that they ask of it."""

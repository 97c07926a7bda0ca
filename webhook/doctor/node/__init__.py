"""`doctor node/NAME`, and what the cluster's check says of each node."""

"""What went wrong with a pod or a node, read from their objects. `doctor`, the server and the healer share it."""

"""`check`: what admission would say of manifests, and the mistakes that it would not see. It needs no cluster."""

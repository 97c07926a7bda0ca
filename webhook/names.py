"""The names of our own objects in a cluster."""

NAME = "gpu-admission"  # of the registration, the ConfigMap and the Lease, whatever the Helm release is called

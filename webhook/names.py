"""The names of our own objects in a cluster."""

import re

NAME = "gpu-admission"  # of the registration, the ConfigMap and the Lease, whatever the Helm release is called
DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")  # the form of a namespace's or a Service's name

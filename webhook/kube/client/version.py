"""The cluster's version."""

from webhook.kube.client.api import Api


def minor_version(api: Api) -> int:
    """That of the Kubernetes release whose behaviour the API server has. 0 if it does not say."""
    version = api.get("/version")
    minor = str(version.get("emulationMinor") or version.get("minor")).rstrip("+")  # EKS and GKE add the plus
    return int(minor) if minor.isdecimal() else 0

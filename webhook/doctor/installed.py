"""Where the webhook is installed, and with which config."""

from webhook.config.file import ConfigError, parse_config
from webhook.doctor.cluster.installation import BAD_CONFIG, service_of
from webhook.doctor.reader import SKIPPED, RefusedError
from webhook.doctor.survey import Survey
from webhook.policy.config import Config
from webhook.report.finding import Finding


def own_namespace(survey: Survey) -> str | None:
    """That of the registration's Service. None if there is none, or the user may not read the registration."""
    try:
        return service_of(survey.registration() or {}).get("namespace")
    except RefusedError:
        return None


def installed_config(survey: Survey) -> tuple[Config, list[Finding]]:
    try:
        if namespace := service_of(survey.registration() or {}).get("namespace"):
            return parse_config(survey.config_text(namespace).encode(), "config.yaml"), []
    except RefusedError as refusal:
        return Config(), [SKIPPED.found(what="the webhook's config, and assumed the defaults", cause=refusal)]
    except ConfigError as error:
        return Config(), [BAD_CONFIG.found(namespace=namespace, cause=str(error).partition("\n")[0])]
    return Config(), []

"""One package for each provider. Each exports `Settings`, and imports its adapter only on use."""

from importlib import import_module

from lbctl.providers.settings import ProviderSettings

NAMES = ("scaleway", "ibm-classic", "linode", "azure", "aws", "haproxy")


def settings_type(name: str) -> type[ProviderSettings]:
    settings: type[ProviderSettings] = import_module(
        f"{__name__}.{name.replace('-', '_')}"
    ).Settings
    return settings

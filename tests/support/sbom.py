import json

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator


def valid_components(project):
    """Those of a build's SBOM, by name, once it has met CycloneDX's schema and agreed with the lock."""
    text = (project.output / "sbom.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_5).validate_str(text) is None
    components = {component["name"]: component for component in json.loads(text)["components"]}
    locked = {package["name"]: package["sha256"] for package in json.loads(project.lock.read_text())["packages"]}
    assert {name: component["hashes"][0]["content"] for name, component in components.items()} == locked
    return components

"""Slips that a new user makes."""


def test_a_requirements_file_among_the_packages_is_not_looked_up(project):
    project.index.add("requirements-txt")
    errors = project.envbuild("lock", project.write(packages=["requirements.txt"]), status=2).stderr
    assert "file of requirements" in errors and "under 'requirements'" in errors


def test_a_misspelt_upgrade_is_pointed_out(project):
    project.index.add("my-web")
    lock = ["lock", project.write(packages=["my-web"]), "--upgrade-package"]
    assert "no package 'my-wbe' to upgrade; did you mean 'my-web'?" in project.envbuild(*lock, "my-wbe").stderr
    assert "to upgrade" not in project.envbuild(*lock, "My_Web").stderr


def test_a_name_or_a_manifest_for_a_build_leads_to_the_build(project, registry):
    project.build("--no-verify")
    assert "did you mean 'out/app'?" in project.envbuild("verify", "app", status=2).stderr
    assert "folder under out/" in project.envbuild("push", "app.yaml", f"{registry.host}/app:1", status=2).stderr

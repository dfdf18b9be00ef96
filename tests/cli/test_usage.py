import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a manifest or a command"),
        (["verfy", "x"], "did you mean 'verify'?"),
        (["verify"], "usage: envbuild verify TARGET"),
        (["verify", "a", "b"], "unexpected argument 'b'"),
        (["verify", "a", "--statc"], "did you mean '--static'?"),
        (["verify", "a", "--static=yes"], "'--static' takes no value"),
        (["verify", "a", "--gpu"], "'--gpu' needs a value"),
        (["verify", "a", "--", "true"], "takes no command"),
        (["verify", "a", "-j", "0"], "'--jobs' needs a whole number"),
        (["verify", "a", "--network", "bridge"], "'none' or 'host', not 'bridge'"),
        (["verify", "absent"], "there is no file or folder 'absent'"),
        (["verify", "."], "holds no environment"),
        (["absent.yaml"], "absent.yaml"),
        (["lock", "x.yaml", "--as-of", "2026-02-30"], "'--as-of' needs a date"),
    ],
)
def test_bad_usage_names_the_cause(envbuild, arguments, message):
    result = envbuild(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_global_options_may_come_before_the_command(envbuild):
    assert envbuild("-j", "2", "--json", "gpus").json == envbuild("gpus", "--json").json


def test_help_and_version(envbuild):
    assert "Commands:" in envbuild("--help").stdout
    assert "--require-gpu[=targets]" in envbuild("help", "build").stdout
    assert envbuild("--version").stdout.startswith("envbuild 0.")

"""Turns `envbuild --help --json` on stdin into the man page or a shell's completion: render_help.py man|bash|zsh"""

from __future__ import annotations

import json
import shlex
import sys
from typing import TypedDict


class Option(TypedDict):
    name: str
    letter: str
    value: str
    help: str


class Command(TypedDict):
    name: str
    usage: str
    summary: str
    options: list[Option]


class Help(TypedDict):
    version: str
    commands: list[Command]
    options: list[Option]


EXIT_STATUSES = {
    0: "fine",
    1: "verification found an error",
    2: "bad usage or manifest",
    3: "the manifest cannot be resolved",
    4: "network, disk or integrity",
    5: "this host cannot do what was required",
}


def spellings(option: Option) -> list[str]:
    return [f"-{letter}" for letter in option["letter"]] + [f"--{option['name']}"]


def takes_word(option: Option) -> bool:
    return bool(option["value"]) and not option["value"].startswith("[=")


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-")


def man_options(options: list[Option]) -> list[str]:
    lines = []
    for option in options:
        value = f" {option['value']}" if takes_word(option) else option["value"]
        lines += [".TP", f"\\fB{roff(', '.join(spellings(option)))}\\fR{roff(value)}", roff(option["help"])]
    return lines


def render_man(help: Help) -> list[str]:
    lines = [
        f'.TH ENVBUILD 1 "" "envbuild {help["version"]}" "User Commands"',
        ".SH NAME",
        "envbuild \\- build GPU environments and prove that they work",
        ".SH SYNOPSIS",
        "\\fBenvbuild\\fR MANIFEST [OPTIONS]",
        ".br",
        "\\fBenvbuild\\fR COMMAND [ARGUMENTS] [OPTIONS]",
        ".SH DESCRIPTION",
        "envbuild turns a manifest into a rootfs and an OCI image, then verifies them:",
        "from the files alone, and by running kernel and NCCL checks in a container.",
        "A TARGET is a build's folder, a rootfs, an OCI layout or archive, docker://REF,",
        "a venv or conda folder, or a Python executable.",
        ".SH OPTIONS",
        *man_options(help["options"]),
        ".SH COMMANDS",
    ]
    for command in help["commands"]:
        lines += [f".SS {roff(command['name'])} {roff(command['usage'])}", roff(command["summary"])]
        lines += man_options(command["options"])
    lines.append(".SH EXIT STATUS")
    for status, meaning in EXIT_STATUSES.items():
        lines += [".TP", str(status), meaning]
    return [*lines, ".SH SEE ALSO", "The manual in share/doc/envbuild."]


def option_words(options: list[Option]) -> str:
    return shlex.quote(" ".join(word for option in options for word in spellings(option)))


def render_bash(help: Help) -> list[str]:
    names = shlex.quote(" ".join(command["name"] for command in help["commands"]))
    return [
        "_envbuild() {",
        f"\tlocal word=${{COMP_WORDS[COMP_CWORD]}} options={option_words(help['options'])}",
        "\tcase ${COMP_WORDS[1]} in",
        *(f"\t{command['name']}) options+=' '{option_words(command['options'])} ;;" for command in help["commands"]),
        f"\t*) options+=' '{option_words(help['commands'][0]['options'])} ;;",
        "\tesac",
        "\tif [[ $word == -* ]]; then",
        '\t\tmapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")',
        "\telif ((COMP_CWORD == 1)); then",
        f'\t\tmapfile -t COMPREPLY < <(compgen -W {names} -- "$word"; compgen -f -X \'!*.y?(a)ml\' -- "$word")',
        "\tfi",
        "}",
        "complete -o default -F _envbuild envbuild",
    ]


def zsh_arguments(options: list[Option]) -> str:
    specs = []
    for option in options:
        text = option["help"].replace("[", "\\[").replace("]", "\\]")
        value = ":value:_files" if takes_word(option) else ""
        specs += [shlex.quote(f"*{word}[{text}]{value}") for word in spellings(option)]
    return f"_arguments {' '.join(specs)} '*:file:_files'"


def render_zsh(help: Help) -> list[str]:
    commands = " ".join(shlex.quote(f"{command['name']}:{command['summary']}") for command in help["commands"])
    return [
        "#compdef envbuild",
        f"local -a commands=({commands})",
        "if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then",
        "\t_describe command commands",
        "\t_files -g '*.y(a|)ml'",
        "\treturn",
        "fi",
        "case $words[2] in",
        *(f"{each['name']}) {zsh_arguments(each['options'] + help['options'])} ;;" for each in help["commands"]),
        f"*) {zsh_arguments(help['commands'][0]['options'] + help['options'])} ;;",
        "esac",
    ]


if __name__ == "__main__":
    render = {"man": render_man, "bash": render_bash, "zsh": render_zsh}[sys.argv[1]]
    print("\n".join(render(json.load(sys.stdin))))

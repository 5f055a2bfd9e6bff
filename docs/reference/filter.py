"""Prints a public header with its plain comments rewritten for Doxygen: `filter.py HEADER`.

- The opening comment describes a group for the header. The words before its colon are the title.
- A comment such as `/* ---- Timers ---- */` starts a group within that, and may continue with text.
- Any other comment documents the declaration that follows it, or the one whose line it ends.
  Further constants or struct members, up to a blank line, share it. Each function needs its own.
- Everything after `/* ---- Implementation ---- */` is private.
"""

import re
import sys
from pathlib import Path

COMMENT_OR_LINE = re.compile(r"^ */\*.*?\*/\n|^[^\n]*\n", re.MULTILINE | re.DOTALL)
COMMENT_FRAME = re.compile(r"\s*\*/\n\Z|^ */?\* ?", re.MULTILINE)
SECTION = re.compile(r"---- (.*?) ----\n*(.*)", re.DOTALL)
TRAILING_COMMENT = re.compile(r"(.*?) */\* (.*) \*/(.*)")
CONSTANT = re.compile(r"#define \w+ .*")
MEMBER = re.compile(r" +[^()]*?(\w+)(\[\w+\])?;")
SPECIAL = re.compile(r'(`[^`\n]*`)|\b((?:loop|LOOP)_\w+)\b(?!\()|--|[\\@<>#%&"]')
END_OF_GROUP = "/** @} */"


def link_or_escape(match: re.Match[str]) -> str:
    """Keeps a code span, links a name, and keeps Doxygen from reading the rest as commands."""
    code_span, name = match.groups()
    return code_span or (f"::{name}" if name else "\\" + match[0])


def to_markup(text: str) -> str:
    """An indented paragraph is shown as it is."""
    return "\n\n".join(
        f"@verbatim\n{paragraph}\n@endverbatim"
        if paragraph.startswith("    ")
        else SPECIAL.sub(link_or_escape, paragraph)
        for paragraph in text.split("\n\n")
    )


def open_group(name: str, title: str, header: str, text: str, parent: str) -> str:
    rules = f"The general rules in @ref {parent} \"{parent}(3)\" also apply." if parent != name else ""
    return f"/** @defgroup {name} {title}\n`#include <{header}>`\n\n{to_markup(text)}\n\n{rules}\n@{{ */"


def convert(header: str, source: str) -> list[str]:
    opening, *tokens = COMMENT_OR_LINE.findall(source.partition("/* ---- Implementation")[0])
    group = "libloop" if header == "loop.h" else f"libloop-{Path(header).stem}"
    summary = COMMENT_FRAME.sub("", opening)
    output = [
        f"/** @file\nSee @ref {group}. */",
        open_group(group, summary.partition(":")[0], header, summary, "libloop"),
    ]
    end_of_section = shared = ""
    follows_comment = False

    for token in tokens:
        line = token.rstrip()
        if line.lstrip().startswith("/*"):
            text = COMMENT_FRAME.sub("", token)
            if section := SECTION.match(text):
                title = section[1].partition(":")[0]
                name = group + "-" + re.sub(r"\W+", "-", title.lower().replace("'", ""))
                output += [end_of_section, open_group(name, title, header, section[2], group)]
                end_of_section = END_OF_GROUP
            else:
                shared = f"/** {to_markup(text)} */"
                output.append(shared)
            follows_comment = not section
            continue

        if trailing := TRAILING_COMMENT.fullmatch(line):
            line = f"{trailing[1]} /**< {to_markup(trailing[2])} */{trailing[3]}"
        elif follows_comment and (member := MEMBER.fullmatch(line)):
            shared = f"/** See `{member[1]}`. */"
        elif not follows_comment and (CONSTANT.fullmatch(line) or MEMBER.fullmatch(line)):
            output.append(shared)
        if not line or line.endswith(("{", ");")):
            shared = ""
        output.append(line)
        follows_comment = False
    return [*output, end_of_section, END_OF_GROUP]


if __name__ == "__main__":
    path = Path(sys.argv[1])
    print(*convert(path.as_posix().rpartition("include/")[2], path.read_text()), sep="\n")

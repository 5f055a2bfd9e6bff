"""Renames what a C file keeps to itself, so that many files can be one translation unit.

Those are its static functions and variables, typedefs, enum constants and tags. This reads tokens
and does not preprocess, so it covers the code of every platform at once.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

TOKEN = re.compile(
    r"""/\*.*?\*/ | //[^\n]* | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
      | ^\#[ ]*include[^\n]* | ^\#[ ]*\w+ | \\\n | \.?\d[\w.]* | \w+ | -> | \.\.\. | \S | \n""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
TAG_KEYWORDS = ("struct", "union", "enum")
SPECIFIERS_WITH_ARGUMENTS = ("__attribute__", "_Alignas", "alignas", "_Atomic")

# The last argument of each is the name of a member.
MEMBER_MACROS = ("offsetof", "LOOP__CONTAINER_OF", "LOOP__LAYER_OP")


@dataclass
class Token:
    text: str
    start: int
    # For an opening bracket: all that follows it, up to the closing one.
    inside: list[Token] = field(default_factory=list)


@dataclass
class Names:
    tags: set[str] = field(default_factory=set)
    statics: set[str] = field(default_factory=set)
    types_and_constants: set[str] = field(default_factory=set)


def parse(text: str) -> tuple[list[Token], list[Token]]:
    """Returns the tokens of the code, and those of the directives, nested by their brackets."""
    code: list[list[Token]] = [[]]
    directives: list[list[Token]] = [[]]
    stack = code
    for match in TOKEN.finditer(text):
        token = Token(match[0], match.start())
        if token.text == "\n":
            stack = code
        elif token.text.startswith("#"):
            stack = directives
        elif token.text in ")]}":
            stack.pop()
        elif not token.text.startswith(("/*", "//", "\\")):
            stack[-1].append(token)
            if token.text in "([{":
                stack.append(token.inside)
        if not stack:
            break
    if len(code) != 1 or len(directives) != 1:
        raise ValueError("the brackets must balance in each macro and each branch of an #if")
    return code[0], directives[0]


def split(tokens: list[Token], separator: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]


def body_keyword(tokens: list[Token], index: int) -> str | None:
    """Returns "struct", "union" or "enum" if the token at the index opens the body of one."""
    if tokens[index].text != "{":
        return None
    for token in reversed(tokens[:index]):
        if token.text in TAG_KEYWORDS:
            return token.text
        if not token.text.isidentifier():
            break
    return None


def declarations(tokens: list[Token]) -> Iterator[list[Token]]:
    """Splits the top level of a file after each semicolon and each function's body."""
    start = 0
    for index, token in enumerate(tokens):
        if token.text == ";" or (token.text == "{" and tokens[index - 1].text == "("):
            yield tokens[start:index]
            start = index + 1


def declared_name(declarator: list[Token]) -> str:
    name = ""
    for previous, token in zip([Token("", 0), *declarator], declarator):
        if token.text == "(" and previous.text in SPECIFIERS_WITH_ARGUMENTS:
            continue
        if token.text == "(" and token.inside[0].text == "*":
            return declared_name(token.inside)
        if token.text in "([=":
            break
        if token.text.isidentifier() and token.text not in SPECIFIERS_WITH_ARGUMENTS:
            name = token.text
    return name


def find_tags_and_constants(tokens: list[Token], names: Names) -> None:
    for index, token in enumerate(tokens):
        keyword = body_keyword(tokens, index)
        if keyword and tokens[index - 1].text != keyword:
            names.tags.add(tokens[index - 1].text)
        if keyword == "enum":
            names.types_and_constants |= {item[0].text for item in split(token.inside, ",")}
        elif keyword:
            find_tags_and_constants(token.inside, names)


def find_names(code: list[Token]) -> Names:
    names = Names()
    find_tags_and_constants(code, names)
    for declaration in declarations(code):
        words = {token.text for token in declaration}
        if words & {"static", "typedef"}:
            kind = names.statics if "static" in words else names.types_and_constants
            kind.update(map(declared_name, split(declaration, ",")))
    return names


def find_uses(tokens: list[Token], names: Names, in_struct: bool = False) -> Iterator[Token]:
    """Yields the tokens that refer to the names. A member that is spelled the same does not."""
    for index, token in enumerate(tokens):
        previous = tokens[index - 1].text if index else ""
        opens_body = index + 1 < len(tokens) and body_keyword(tokens, index + 1)
        if token.inside:
            inside = token.inside
            if previous in MEMBER_MACROS:
                inside = inside[: -len(split(inside, ",")[-1])]
            has_members = body_keyword(tokens, index) in ("struct", "union")
            yield from find_uses(inside, names, has_members or (in_struct and token.text == "("))
        elif previous in TAG_KEYWORDS or opens_body:
            if token.text in names.tags:
                yield token
        elif previous not in (".", "->"):
            if token.text in names.types_and_constants or (token.text in names.statics and not in_struct):
                yield token


def add_prefix(text: str, prefix: str, shared_tags: set[str]) -> str:
    """Puts the prefix before each private name. Shared tags are those that a header declares."""
    code, directives = parse(text)
    names = find_names(code)
    names.tags -= shared_tags
    starts = sorted(use.start for tokens in (code, directives) for use in find_uses(tokens, names))
    return prefix.join(text[start:end] for start, end in zip([0, *starts], [*starts, len(text)]))

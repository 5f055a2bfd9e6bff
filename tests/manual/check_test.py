"""Shows that each check of the manual can fail, by spoiling a small one: `check_test.py BUILD`."""

import sys
import tempfile
import unittest
from pathlib import Path

from check import check

README = """# Title

See [that](docs/page.md#a-sum), `loop_new`, `loop_file_*` and `LOOP_WERROR`.

```c
#include <stdio.h>
int main(void) { puts("hello"); return 0; }
```

```text
hello
```
"""

PAGE = """# A sum

- Even in a list:

  ```c
  int sum = 1 + 1;
  ```
"""

TEST = """int main(void) {
#include "page/a-sum.inc"
    return sum != 2;
}
"""

FILES = {"README.md": README, "docs/page.md": PAGE, "tests/manual/page.c": TEST}


def faults_after(old: str, new: str) -> list[str]:
    with tempfile.TemporaryDirectory() as root:
        for name, text in FILES.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text.replace(old, new))
        return check(Path(root), Path(sys.argv[1]).resolve())


class Checks(unittest.TestCase):
    def expect(self, old: str, new: str, fault: str) -> None:
        faults = faults_after(old, new)
        self.assertEqual(len(faults), 1, faults)
        self.assertRegex(faults[0], f"(?s){fault}")

    def test_a_sound_manual_passes(self) -> None:
        self.assertEqual(faults_after("", ""), [])

    def test_a_program_must_compile_without_a_warning(self) -> None:
        self.expect("puts(", "int idle; puts(", "README.md:7.*unused variable")

    def test_a_program_must_succeed(self) -> None:
        self.expect("return 0", "return 3", "gave 3")

    def test_a_program_must_print_its_text(self) -> None:
        self.expect('"hello"', '"other"', "prints\nother")

    def test_a_program_must_have_a_text(self) -> None:
        self.expect("```text", "```sh", "no text block")

    def test_a_fragment_must_compile_without_a_warning(self) -> None:
        self.expect("1 + 1", "2.5", "page.md:6.*conversion")

    def test_a_fragment_must_give_its_result(self) -> None:
        self.expect("1 + 1", "1 + 2", "page_test gave 1")

    def test_a_fragment_must_be_included(self) -> None:
        self.expect('#include "page', 'int sum = 2; // #include "page', "no test includes")

    def test_a_link_must_lead_to_a_file(self) -> None:
        self.expect("docs/page.md", "docs/gone.md", "README.md:3: broken link")

    def test_a_link_must_lead_to_a_heading(self) -> None:
        self.expect("#a-sum", "#a-product", "broken link")

    def test_a_name_must_be_declared(self) -> None:
        self.expect("loop_new", "loop_ne", "declares loop_ne$")
        self.expect("loop_file_", "loop_folder_", "declares loop_folder_$")
        self.expect("LOOP_WERROR", "LOOP_UNHEARD_OF", "declares LOOP_UNHEARD_OF$")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])

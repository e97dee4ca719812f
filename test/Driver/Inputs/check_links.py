"""Checks that each link of the manual leads to a file, and to a heading in it."""

import re
import sys
from pathlib import Path


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}


def main() -> None:
    root = Path(sys.argv[1])
    pages = [
        *root.glob("*.md"),
        *root.glob("docs/*.md"),
        *root.glob("docs/guides/*.md"),
    ]
    broken = []
    for page in pages:
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert pages and not broken, "\n".join(broken)


main()

"""Every relative link in the README and the manual leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

from harness import REPOSITORY

FENCED_CODE = re.compile(r"^ *```.*?^ *```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCED_CODE.sub("", page.read_text())


def links(page):
    return re.findall(r"\]\(([^)\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    texts = (re.sub(r"\]\([^)]*\)", "", heading) for heading in headings)
    counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in counts.items() for repeat in range(count)}


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    names_a_heading = url.fragment and target.suffix == ".md"
    return target.exists() and (not names_a_heading or unquote(url.fragment) in anchors(target))


def test_every_relative_link_resolves():
    pages = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
    found = [(page, link) for page in pages for link in links(page)]

    assert len(found) > len(pages)
    broken = [f"{page.name}: {link}" for page, link in found if not resolves(page, link)]
    assert not broken, "\n".join(broken)

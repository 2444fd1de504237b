"""A unified diff that takes bounded work. The standard one is quadratic if many lines change."""

from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

_MOST_COMPARISONS = 1_000_000


class _Matcher(SequenceMatcher[str]):
    """Once its work is spent, what is left is shown as removed and added: longer, but as true."""

    a: Sequence[str]
    b2j: dict[str, list[int]]
    _left = _MOST_COMPARISONS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if self._left > 0:
            self._left -= sum(1 + len(self.b2j.get(line, ())) for line in self.a[alo:ahi])
        return super().find_longest_match(alo, ahi, blo, bhi) if self._left > 0 else Match(0, 0, 0)


def unified(old: Sequence[str], new: Sequence[str], old_name: str, new_name: str) -> Iterator[str]:
    """Its lines. The file's own end as they did, and the headings with a newline."""
    for number, hunk in enumerate(_Matcher(None, old, new).get_grouped_opcodes()):
        if not number:
            yield from (f"--- {old_name}\n", f"+++ {new_name}\n")
        yield f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@\n"
        for change, old_start, old_end, new_start, new_end in hunk:
            if change == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"

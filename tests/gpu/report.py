"""The one report. It is written again after every check, so a run that is killed leaves one."""

import collections
import platform
import sys
import threading
import time

from jobs import size_text

MEANINGS = {
    "PASS": "passed",
    "FAIL": "failed",
    "SLOW": "right but slower than the goal",
    "SKIP": "skipped",
    "LATE": "not run in time",
    "SEEN": "measured",
}
LONGEST_DIGEST, LONGEST_LINE = 9500, 300
NOT_A_CARD = "SIMULATED, NOT A REAL CARD"


class Report:
    def __init__(self, suite, folder, started):
        self.suite, self.started = suite, started
        self.is_real = suite.card.is_real
        self.path = folder / ("card-report.md" if self.is_real else "simulator-report.md")
        self.results = []
        self.lock = threading.Lock()
        folder.mkdir(parents=True, exist_ok=True)
        self.write("Unfinished")

    def mark(self, word):
        """Each line says so, since lines get quoted without their heading."""
        return word if self.is_real else f"{word} (simulated)"

    def add(self, group, title, word, detail, transcript):
        with self.lock:
            print(f"{self.mark(word)}  {group}: {title}: {detail}", flush=True)
            self.results.append((group, title, word, detail, transcript))
            self.write("Unfinished")

    @property
    def counts(self):
        return collections.Counter(result[2] for result in self.results)

    @property
    def unchecked(self):
        """The groups in which everything was skipped."""
        groups = dict.fromkeys(result[0] for result in self.results)
        checked = {result[0] for result in self.results if result[2] != "SKIP"}
        return [group for group in groups if group not in checked]

    def summary(self):
        counts = self.counts
        totals = ", ".join(f"{counts[word]} {meaning}" for word, meaning in MEANINGS.items())
        place = f"on {self.suite.card.name}" if self.is_real else NOT_A_CARD
        gaps = f". Nothing was checked of: {', '.join(self.unchecked)}" if self.unchecked else ""
        return f"{totals}, in {time.monotonic() - self.started:.0f} s ({place}){gaps}"

    def digest(self):
        """For where only the end of the output comes back. Failures are first."""
        groups = collections.defaultdict(collections.Counter)
        for group, _, word, *_ in self.results:
            groups[group][word] += 1
        lines = ["", "Summary", *list(self.heading(""))[2:]]
        lines += [
            f"- {group}: {', '.join(f'{n} {MEANINGS[word]}' for word, n in counts.items())}"
            for group, counts in groups.items()
        ]
        ending = [self.summary(), f"The report is {self.path}"]
        room = LONGEST_DIGEST - sum(len(line) + 1 for line in lines + ending)
        for group, title, word, detail, _ in sorted(
            self.results, key=lambda result: result[2] not in ("FAIL", "SLOW")
        ):
            line = f"- {self.mark(word)} {group}: {title}: {detail}"[:LONGEST_LINE]
            room -= len(line) + 1
            if room < 0:
                break
            lines.append(line)
        return "\n".join(lines + ending)

    def heading(self, state):
        card = self.suite.card
        yield f"# gpushim on {card.name}" if self.is_real else f"# {NOT_A_CARD}"
        yield f"\n{state}: {self.summary()}.\n"
        yield f"- {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime())}, {platform.platform()}"
        yield f"- {card.name}, capability {card.capability}, CUDA driver {card.driver_version}"
        yield f"- {size_text(card.free)} free of {size_text(card.total)} at the start"
        for library in self.suite.cuffts + self.suite.cudnns:
            yield f"- {library}: {library.path.resolve()}"
        yield f"- Frameworks of {sys.executable}: {', '.join(self.suite.frameworks) or 'none'}"

    def table(self):
        yield "\n| Group | Check | Verdict | What was seen |\n|---|---|---|---|"
        for group, title, word, detail, _ in self.results:
            yield f"| {group} | {title} | {self.mark(word)} | {detail.replace('|', '/')} |"

    def transcripts(self):
        for group, title, word, _, transcript in self.results:
            if transcript and (word != "PASS" or group == "selftest"):
                yield f"\n## {self.mark(word)} {group}: {title}\n\n```"
                yield from transcript
                yield "```"

    def write(self, state):
        lines = [*self.heading(state), *self.table(), *self.transcripts()]
        self.path.write_text("\n".join(lines) + "\n", encoding="utf-8")

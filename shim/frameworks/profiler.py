"""Under `profile`, which lines held PyTorch's memory at its peak, and what limit would do.

It runs in the namespace of watcher.py. PyTorch keeps its latest events in a ring, so the blocks of
the peak are found by undoing those events from the present, soon after each new peak.

A job fills its cache as far as the card lets it, so its peak says little of what it needs. While
the ring still has every event, they are replayed on a model of the allocator under several limits.
"""

import atexit
import bisect
import sys
import threading
import time
from typing import Any, Dict, Iterator, List, Optional, Tuple

Place = Tuple[str, int, str]
Event = Tuple[int, int, int]  # an address, a size that is negative for a free, and a stream

# From watcher.c and watcher.py.
report_line: Any
report_need: Any
users_place: Any
stack_from: Any
encoded: Any

MIB = 1 << 20
RING = 100000
MOST_LINES = 8


class Study:
    device = 0
    peak = 0  # of live bytes
    lines: Dict[Place, int] = {}
    events: List[Event] = []  # all of them, up to the peak at least; or none
    is_expandable = False
    first_place: Place = ("", 0, "")  # of the blocks that are older than the recording
    resumes_at = 0.0


def start_profile() -> None:
    main_frame = sys._current_frames().get(threading.main_thread().ident or 0)
    Study.first_place = users_place(stack_from(main_frame))
    memory = sys.modules["torch"].cuda.memory
    memory._record_memory_history("all", context="alloc", stacks="python", max_entries=RING)
    atexit.register(end_profile)


def place_of(frames: Optional[List[Dict[str, Any]]]) -> Place:
    place: Place = users_place(
        (each["filename"], each["line"], each["name"]) for each in frames or []
    )
    return place


def live_blocks(segments: List[Any]) -> Iterator[Tuple[int, int, int, Any]]:
    for segment in segments:
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] != "inactive":
                yield address, block["requested_size"], segment["stream"], block.get("frames")
            address += block["size"]


def study(device: int) -> None:
    snapshot = sys.modules["torch"].cuda.memory._snapshot()
    segments = [each for each in snapshot["segments"] if each["device"] == device]
    ring = snapshot["device_traces"][device]
    trace = [each for each in ring if each["action"] in ("alloc", "free_completed")]
    events = [
        (each["addr"], each["size"] * (1 if each["action"] == "alloc" else -1), each["stream"])
        for each in trace
    ]
    now = list(live_blocks(segments))
    blocks = {address: (size, stream) for address, size, stream, _ in now}
    total = peak = sum(size for size, _ in blocks.values())
    at_peak, end = dict(blocks), len(events)
    totals = []
    for _, size, _ in reversed(events):
        total -= size
        totals.append(total)
    if totals and max(totals) > peak:
        peak = max(totals)
        end -= totals.index(peak) + 1
    for index in reversed(range(len(events))):
        address, size, stream = events[index]
        if size > 0:
            blocks.pop(address, None)
        else:
            blocks[address] = -size, stream
        if index == end:
            at_peak = dict(blocks)
    if peak < Study.peak:
        return

    frames = {address: made for address, _, _, made in now if made}
    frames.update(
        {each["addr"]: each.get("frames") for each in trace[:end] if each["action"] == "alloc"}
    )
    has_all = len(ring) < RING
    lines: Dict[Place, int] = {}
    for address, (size, _) in at_peak.items():
        place = (
            Study.first_place
            if has_all and address not in frames
            else place_of(frames.get(address))
        )
        lines[place] = lines.get(place, 0) + size
    if has_all or peak > Study.peak * 1.01:
        older = [(address, size, stream) for address, (size, stream) in blocks.items()]
        Study.events = older + events if has_all else []
    Study.device, Study.peak, Study.lines = device, peak, lines
    Study.is_expandable = any(each.get("is_expandable") for each in segments)


def study_new_peak(device: int) -> bool:
    """False if it is too soon. Studies take a tenth of the job's time at most."""
    began = time.monotonic()
    if began < Study.resumes_at:
        return False
    study(device)
    Study.resumes_at = began + 10 * (time.monotonic() - began)
    return True


def rounded(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def fits(events: List[Event], limit: int) -> bool:
    """PyTorch's native allocator: best fit in the stream's small or large pool, or a segment."""
    idle: Dict[Tuple[int, bool], List[Tuple[int, int]]] = {}  # sizes and starts, in order
    size_at: Dict[int, int] = {}  # of the idle blocks, by start
    start_before: Dict[int, int] = {}  # of the idle blocks, by end
    segments: Dict[int, int] = {}
    live: Dict[int, Tuple[int, int, List[Tuple[int, int]]]] = {}
    reserved = next_start = 0

    def take(pool: List[Tuple[int, int]], start: int) -> int:
        size = size_at.pop(start)
        del start_before[start + size], pool[bisect.bisect_left(pool, (size, start))]
        return size

    def put(pool: List[Tuple[int, int]], start: int, size: int) -> None:
        size_at[start], start_before[start + size] = size, start
        bisect.insort(pool, (size, start))

    for address, asked, stream in events:
        if asked < 0 and address in live:
            start, size, pool = live.pop(address)
            if start + size in size_at:
                size += take(pool, start + size)
            if start in start_before:
                start = start_before[start]
                size += take(pool, start)
            put(pool, start, size)
        if asked <= 0:
            continue
        size = rounded(asked, 512)
        pool = idle.setdefault((stream, size <= MIB), [])
        index = bisect.bisect_left(pool, (size, 0))
        if index < len(pool):
            start = pool[index][1]
            found = take(pool, start)
        else:
            found = (
                2 * MIB if size <= MIB else 20 * MIB if size < 10 * MIB else rounded(size, 2 * MIB)
            )
            for other in idle.values() if reserved + found > limit else ():
                for whole in [at for length, at in other if segments.get(at) == length]:
                    reserved -= take(other, whole)
            start, next_start, reserved = next_start, next_start + found + MIB, reserved + found
            segments[start] = found
            if reserved > limit:
                return False
        if found - size > (MIB if size > MIB else 511):
            put(pool, start + size, found - size)
            found = size
        live[address] = start, found, pool
    return True


def need() -> int:
    """What the allocator must be able to reserve, or 0 if that cannot be told."""
    if Study.is_expandable:
        return int(Study.peak * 1.04) + 22 * MIB
    # A limit that works can lie between two that do not, so the next three must work as well.
    limit, step, in_a_row = Study.peak, max(Study.peak // 100, 2 * MIB), 0
    while Study.events and limit < 2 * Study.peak + 64 * MIB:
        in_a_row = in_a_row + 1 if fits(Study.events, limit) else 0
        if in_a_row == 4:
            return limit - step
        limit += step
    return 0


def end_profile() -> None:
    try:
        cuda = sys.modules["torch"].cuda
        study(max(range(cuda.device_count()), key=cuda.max_memory_allocated))
        for place, size in sorted(Study.lines.items(), key=lambda line: -line[1])[:MOST_LINES]:
            if size >= Study.peak / 1000:
                report_line(*encoded(place), size)
        report_need(Study.device, Study.peak, need())
    except Exception:
        pass

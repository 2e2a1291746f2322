"""Compares real networks with and without gpushim, on NVIDIA's real cuDNN planner.

`healthy` runs jobs that fit, and fails if gpushim changes anything about one of them.
`sweep` runs jobs on cards around the size at which they fail. It fails if one dies only under
gpushim, or is changed where it fits. Both end with a line of counts.

A job is NETWORK,BATCH,SIDE,PRECISION,MODE. Its precision is float, half, mixed or mixed-nhwc, and
its mode is train or infer. Run this with the Python that has PyTorch, as in

    make all sim planner build/frameworks/ready
    build/frameworks/bin/python tests/frameworks/networks_compare.py sweep --step 50
"""

import argparse
import importlib.metadata
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from networks_rig import ALLOCATORS, MIB, both_sides, card, differences, neighbour

# Jobs that fit, for each card in GiB. Most have a workspace of over an eighth of their card, or of
# over 1 GiB, which would tempt a rule that went by size.
HEALTHY = {
    8: [
        "resnet50,32,224,float,train",
        "resnet50,96,224,mixed-nhwc,train",
        "vgg16,32,224,float,train",
        "vgg16,64,224,mixed,train",
        "vgg16,48,224,float,infer",
        "unet3d,1,128,mixed,train",
        "unet3d,2,96,float,train",
        "unet3d,2,128,float,infer",
        "vae,1,1024,float,infer",
        "vae,4,512,half,infer",
    ],
    24: [
        "resnet50,256,224,mixed,train",
        "resnet50,512,224,float,infer",
        "vgg16,128,224,float,train",
        "vgg16,128,224,mixed,train",
        "vgg16,32,512,half,infer",
        "unet3d,2,128,float,train",
        "unet3d,2,192,half,infer",
        "vae,1,2048,float,infer",
        "vae,4,1024,half,infer",
        "vae,8,512,float,infer",
        "vae,2,512,mixed,train",
    ],
    80: [
        "resnet50,512,224,float,train",
        "resnet50,1024,224,mixed,train",
        "vgg16,256,224,float,train",
        "vgg16,512,224,mixed,train",
        "vgg16,256,224,mixed-nhwc,train",
        "unet3d,4,128,float,train",
        "unet3d,2,192,mixed,train",
        "vae,8,1024,half,infer",
        "vae,4,1024,float,infer",
        "vae,4,512,float,train",
    ],
}
# A full cache, or a neighbour, leaves this much for the context, the kernels and small tensors.
MARGIN_MIB = 256

# The smallest and largest card of each sweep, in MiB. All are planned as the 24 GiB card.
SWEEPS = {
    "resnet50,128,224,float,train": (10000, 12000),
    "vgg16,128,224,float,train": (6000, 12000),
    "unet3d,2,128,float,train": (8000, 12000),
    "unet3d,1,256,mixed,infer": (4000, 10500),
    "vae,4,1024,half,infer": (4000, 10500),
    "vae,1,1024,half,infer": (1000, 4000),
}
SWEEP_CARD = 24
AMPLE_MIB = 80 * 1024
VERDICTS = (
    "both_die",
    "die_only_with_shim",
    "finish_only_with_shim",
    "fit_unchanged",
    "fit_but_changed",
    "same_engines",
    "better_engine",
    "worse_engine",
)


def require(holds, complaint):
    if not holds:
        sys.exit(f"The comparison would show nothing: {complaint}.")


def wheel_cudnn_version():
    major, minor, patch, *_ = map(int, importlib.metadata.version("nvidia-cudnn-cu13").split("."))
    return major * 10000 + minor * 100 + patch


def last_plans(run):
    """The plan on which each convolution ended."""
    return {plan.convolution: plan for plan in run.execs}


def require_real_run(job, run, options):
    require(run.fits, f"without gpushim {job} does not fit")
    versions = {plan.cudnn_version for plan in run.execs}
    require(versions == {wheel_cudnn_version()}, f"{job} ran the plans of cuDNN {versions}")
    require(run.expandable == (options.allocator == "expandable"), f"{job} had another allocator")
    if options.benchmark:
        tried = {(plan.convolution, plan.engine, plan.knobs) for plan in run.execs}
        require(len(tried) > 2 * len(last_plans(run)), f"{job} timed few plans")


def print_counts(counts, names):
    print(" ".join(f"{name}={counts[name]}" for name in names))


# Jobs that fit.


def compare_healthy(sides, folder, job, gib, options):
    """Returns the plain run and the shimmed one."""
    plain, shimmed = sides
    machine = card(gib)
    how = {"benchmark": options.benchmark, "exit_handlers": options.exit_handlers}
    cards = nullcontext(machine), nullcontext(machine)
    taken_mib = 0
    if options.full_cache:
        taken_mib = how["cache_mib"] = gib * 1024 - MARGIN_MIB
    if options.neighbour:
        needed_mib = plain.run(job, machine, **how).peak_reserved // MIB + MARGIN_MIB
        taken_mib = max(gib * 1024 - needed_mib, 1)
        cards = (neighbour(machine, folder / f"card{i}", taken_mib) for i in range(2))

    plain_card, shimmed_card = cards
    with plain_card as plain_machine, shimmed_card as shimmed_machine:
        plain.start(job, plain_machine, **how)
        shimmed.start(job, shimmed_machine, **how)
        without, under = plain.finish(), shimmed.finish()

    require_real_run(job, without, options)
    if options.allocator == "native":
        require(not without.stderr, f"without gpushim {job} prints {without.stderr}")
    require(without.free_at_start // MIB <= gib * 1024 - taken_mib, f"{job} had the whole card")
    return without, under


def healthy(sides, folder, options):
    counts = Counter()
    for gib, jobs in HEALTHY.items():
        for job in (job for job in jobs if job.startswith(options.only)):
            without, under = compare_healthy(sides, folder, job, gib, options)
            changes = differences(without, under)
            print(
                f"{gib} GiB, {job}: {'CHANGED' if changes else 'unchanged'}"
                f" ({len(without.execs)} execs, {without.free_at_start // MIB} MiB free at first,"
                f" peak of {without.peak_allocated // MIB} in {without.peak_reserved // MIB} MiB)",
                *changes,
                sep="\n    ",
                flush=True,
            )
            counts.update(jobs=1, changed=bool(changes), execs_changed=without.execs != under.execs)
    require(counts["jobs"], f"no job begins with {options.only}")
    print_counts(counts, ("jobs", "changed", "execs_changed"))
    return counts["changed"] == 0


# Jobs around their point of failure.


def grade(plan, first_choice):
    """NVIDIA's first choice of engine is best, and then any that uses tensor cores."""
    return 2 if plan.engine == first_choice.engine else int(plan.tensor_cores)


def compare_engines(first_choices, without, under):
    """One convolution that ends on a worse engine makes the job worse, whatever the others gain."""
    before, after = last_plans(without), last_plans(under)
    require(before.keys() == after.keys(), "the two sides ran different convolutions")
    moves = {"worse_engine": set(), "better_engine": set()}
    for convolution, first_choice in first_choices.items():
        old, new = before[convolution], after[convolution]
        gain = grade(new, first_choice) - grade(old, first_choice)
        if gain:
            moves["better_engine" if gain > 0 else "worse_engine"].add((old.engine, new.engine))
    for verdict, pairs in moves.items():
        if pairs:
            return verdict, [", ".join(f"e{old} became e{new}" for old, new in sorted(pairs))]
    return "same_engines", []


def judge(first_choices, without, under):
    """Returns one of VERDICTS, and lines of detail."""
    if not without.finished:
        return "finish_only_with_shim" if under.finished else "both_die", []
    if not under.finished:
        return "die_only_with_shim", []
    if without.fits:
        changes = differences(without, under)
        return "fit_but_changed" if changes else "fit_unchanged", changes
    return compare_engines(first_choices, without, under)


def sweep_machines(mib, as_limit):
    """The plain side's card, and the shimmed side's."""
    if not as_limit:
        return card(SWEEP_CARD, mib), card(SWEEP_CARD, mib)
    # A limit is not charged for what the driver takes for itself, so here that is nothing.
    bare = {"GPUSIM_CONTEXT": "0", "GPUSIM_KERNEL_MEMORY": "0"}
    limited = card(SWEEP_CARD, AMPLE_MIB) | {"GPUSHIM_LIMIT": f"{mib}M"}
    return card(SWEEP_CARD, mib) | bare, limited | bare


def sweep_job(sides, job, options):
    """Returns the verdict at each size."""
    plain, shimmed = sides
    ample = plain.run(job, card(SWEEP_CARD, AMPLE_MIB), benchmark=options.benchmark)
    require_real_run(job, ample, options)
    first_choices = last_plans(ample)

    smallest, largest = SWEEPS[job]
    verdicts, outcomes = [], set()
    for mib in range(smallest, largest + 1, options.step):
        for side, machine in zip(sides, sweep_machines(mib, options.limit), strict=True):
            side.start(job, machine, benchmark=options.benchmark)
        without, under = plain.finish(), shimmed.finish()
        require(under.free_at_start <= mib * MIB, f"{job} had more than {mib} MiB")
        verdict, details = judge(first_choices, without, under)
        events = f"out-of-memory events: {without.ooms} without, {under.ooms} with"
        print(f"{mib} MiB, {job}: {verdict} ({events})", *details, sep="\n    ", flush=True)
        verdicts.append(verdict)
        outcomes.add(without.finished)
    require(outcomes == {True, False}, f"the sweep misses the size at which {job} fails")
    return verdicts


def sweep(sides, _folder, options):
    counts = Counter()
    for job in (job for job in SWEEPS if job.startswith(options.only)):
        counts.update(sweep_job(sides, job, options))
    counts["runs"] = counts.total()
    require(counts["runs"], f"no job begins with {options.only}")
    print_counts(counts, ("runs", *VERDICTS))
    return counts["die_only_with_shim"] == counts["fit_but_changed"] == 0


def read_options():
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    common.add_argument("--shim", type=Path, help="a library to test in place of the build's")
    common.add_argument("--allocator", choices=ALLOCATORS, default="native")
    common.add_argument("--benchmark", action="store_true", help="set cudnn.benchmark")
    common.add_argument("--only", default="", metavar="START", help="the jobs that begin with this")

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("healthy", parents=[common])
    command.set_defaults(run=healthy)
    command.add_argument("--exit-handlers", action="store_true", help="end each job by exit()")
    crowding = command.add_mutually_exclusive_group()
    crowding.add_argument(
        "--full-cache", action="store_true", help="after a peak that fills the card"
    )
    crowding.add_argument("--neighbour", action="store_true", help="which holds all that is spare")

    command = commands.add_parser("sweep", parents=[common])
    command.set_defaults(run=sweep)
    command.add_argument("--step", type=int, default=500, metavar="MIB")
    command.add_argument("--limit", action="store_true", help="a limit in place of a small card")
    return parser.parse_args()


def main():
    options = read_options()
    build = options.build.resolve()
    shim = (options.shim or build / "libgpushim.so").resolve()
    with both_sides(build, shim, options.allocator) as (*sides, folder):
        return 0 if options.run(sides, folder, options) else 1


sys.exit(main())

"""Usage: work_areas.py CASE [ARGUMENT]

Programs that allocate cuFFT's work areas themselves, and keep or share the sizes they are told.
Each transform is of impulses, whose spectrum is all ones. The simulator aborts on a work area that
runs past its allocation. A plan that was split shows as more than one exec in its trace.
"""

import ctypes
import os
import pathlib
import sys
import types

MIB = 1 << 20
LENGTH = 1024
C2C, R2C = 0x29, 0x2A
address, size_t = ctypes.c_uint64, ctypes.c_size_t


class Library:
    """Any call that fails ends the program, which prints the status."""

    def __init__(self, soname, status_names):
        self.library, self.status_names = ctypes.CDLL(soname), status_names

    def __getattr__(self, name):
        def call(*arguments):
            if status := getattr(self.library, name)(*arguments):
                sys.exit(f"{name} failed with status {self.status_names.get(status, status)}")

        return call


driver = Library("libcuda.so.1", {2: "OUT_OF_MEMORY"})
cufft = Library("libcufft.so.11", {2: "ALLOC_FAILED", 4: "INVALID_VALUE", 5: "INTERNAL_ERROR"})


def start(device=0):
    context = ctypes.c_void_p()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    driver.cuCtxSetCurrent(context)
    Plan(1).destroy()


def allocate(size):
    driver.cuMemAlloc_v2(ctypes.byref(block := address()), size_t(size))
    return block.value


def free(*blocks):
    for block in blocks:
        driver.cuMemFree_v2(address(block))


def room():
    driver.cuMemGetInfo_v2(ctypes.byref(left := size_t()), ctypes.byref(size_t()))
    return left.value


def leave_only(mib):
    """In pieces, as another job's memory would be. One block would look like a pool."""
    return [allocate(2 * MIB) for _ in range((room() // MIB - mib) // 2)]


def data_for(batch):
    return allocate(8 * LENGTH * batch)


def execs():
    return pathlib.Path(os.environ["GPUSIM_TRACE"]).read_text().count("cufftExec")


class Plan:
    def __init__(self, batch):
        self.batch, self.handle, told = batch, ctypes.c_int(), size_t()
        cufft.cufftCreate(ctypes.byref(self.handle))
        cufft.cufftSetAutoAllocation(self.handle, 0)
        cufft.cufftMakePlan1d(self.handle, LENGTH, C2C, batch, ctypes.byref(told))
        self.size = told.value

    def run(self, data, area):
        """Returns the number of execs that it took."""
        items = (ctypes.c_float * (2 * LENGTH * self.batch))()
        items[:: 2 * LENGTH] = [1] * self.batch
        before, data = execs(), address(data)
        driver.cuMemcpyHtoD_v2(data, items, size_t(ctypes.sizeof(items)))
        cufft.cufftSetWorkArea(self.handle, address(area))
        cufft.cufftExecC2C(self.handle, data, data, -1)
        driver.cuMemcpyDtoH_v2(items, data, size_t(ctypes.sizeof(items)))
        assert all(abs(real - 1) < 1e-5 for real in items[:: 2 * 61])
        return execs() - before

    def run_in_own_area(self, data):
        area = allocate(self.size)
        count = self.run(data, area)
        self.destroy()
        free(area)
        return count

    def destroy(self):
        cufft.cufftDestroy(self.handle)


def size_for(batch):
    cufft.cufftEstimate1d(LENGTH, C2C, batch, ctypes.byref(told := size_t()))
    return told.value


def sizes(order):
    leave_only(20)
    batches = range(100, 6000, 100)
    told = {batch: size_for(batch) for batch in sorted(batches, reverse=order == "falling")}
    print(*(told[batch] for batch in batches), sep="\n")


def one_area(order):
    """An arena holds an area for the largest batch, and then data that must stay zero."""
    data, ballast = data_for(3000), leave_only(20)
    plans = [Plan(batch) for batch in ((3000, 2000) if order == "falling" else (2000, 3000))]
    size = max(plans, key=lambda plan: plan.batch).size
    arena, after = allocate(size + 2 * MIB), (ctypes.c_char * (2 * MIB))()
    free(*ballast)
    driver.cuMemsetD8_v2(address(arena + size), 0, size_t(len(after)))
    print(*(plan.run(data, arena) for plan in [*plans, Plan(2900), Plan(3000)]))
    driver.cuMemcpyDtoH_v2(after, address(arena + size), size_t(len(after)))
    assert not any(after.raw)


def same_plan_twice():
    """Only the second plan meets a shortage, and its size is the one that is kept."""
    data, first = data_for(3000), Plan(3000)
    leave_only(20)
    second = Plan(3000)
    area = allocate(second.size)
    print(f"first: execs={first.run(data, area)}")
    print(f"second: execs={second.run(data, area)}")


def twin_in_capture():
    """The first plan cannot be split during a capture, and its area lies inside an arena."""
    first, stream = Plan(3000), ctypes.c_void_p()
    ballast = leave_only(20)
    Plan(3000)
    free(*ballast)
    arena = allocate(64 * MIB)
    driver.cuStreamCreate(ctypes.byref(stream), 1)
    driver.cuStreamBeginCapture_v2(stream, 2)
    cufft.cufftSetWorkArea(first.handle, address(arena))


def after_huge_estimate():
    """cuFFT allocates this plan's work area, so no size that was told matters to it."""
    data, handle = address(data_for(12_000)), ctypes.c_int()
    size_for(1_000_000)
    cufft.cufftPlan1d(ctypes.byref(handle), LENGTH, C2C, 12_000)
    cufft.cufftExecC2C(handle, data, data, -1)
    print(f"execs={execs()}")


def passing_shortage():
    data, ballast = data_for(3000), leave_only(20)
    short = Plan(3000)
    print(f"in the shortage: execs={short.run_in_own_area(data)}")
    free(*ballast)
    print(f"afterwards: execs={Plan(3000).run_in_own_area(data)}")
    print(f"in the size that was kept: execs={Plan(3000).run(data, allocate(short.size))}")
    start(1)
    print(f"on another device: execs={Plan(3000).run_in_own_area(data_for(3000))}")


def kept_size_with_callback():
    """Such a plan cannot be split to fit an area that is too small for it."""
    ballast = leave_only(20)
    area, handle = allocate(size_for(3000)), ctypes.c_int()
    free(*ballast)
    cufft.cufftCreate(ctypes.byref(handle))
    cufft.cufftSetAutoAllocation(handle, 0)
    cufft.cufftXtSetJITCallback(handle, b"load", b"code", size_t(4), 0, None)
    cufft.cufftMakePlan1d(handle, LENGTH, C2C, 3000, ctypes.byref(size_t()))
    cufft.cufftSetWorkArea(handle, address(area))


def held(where):
    """The card is full, and the work area comes from memory that the program has already."""
    data, size = data_for(3000), 8 * LENGTH * 3000
    if where == "sized":
        area = allocate(size_for(3000))
    elif where == "pool":
        area = allocate(2 * size)
    elif where == "cache":
        area, pool = allocate(size), types.SimpleNamespace(free_bytes=lambda: size)
        allocator = types.SimpleNamespace(__self__=pool)
        cuda = types.SimpleNamespace(get_allocator=lambda: allocator)
        sys.modules["cupy"] = types.SimpleNamespace(cuda=cuda)
    else:
        driver.cuMemAllocAsync(ctypes.byref(block := address()), size_t(size), None)
        driver.cuMemFreeAsync(block, None)
    leave_only(8)
    plan = Plan(3000)
    if where == "stream-ordered":
        driver.cuMemAllocAsync(ctypes.byref(block), size_t(plan.size), None)
        area = block.value
    print(f"execs={plan.run(data, area)}")


def in_pool(mib):
    """Prints the size told for 64 MiB each of input, output and work area, beside such a pool."""
    allocate(int(mib) * MIB)
    print(f"told_mib={Plan(8192).size // MIB}")


def interleaved_plan(length):
    """An R2C of 256 channels, whose slices would overwrite each other in place."""
    n, half, handle, told = (
        ctypes.c_int(length),
        ctypes.c_int(length // 2 + 1),
        ctypes.c_int(),
        size_t(),
    )
    cufft.cufftCreate(ctypes.byref(handle))
    cufft.cufftSetAutoAllocation(handle, 0)
    layout = ctypes.byref(n), 256, 1, ctypes.byref(half), 256, 1
    cufft.cufftMakePlanMany(handle, 1, ctypes.byref(n), *layout, R2C, 256, ctypes.byref(told))
    return handle.value, told.value


def run_in_place(handle, data, area):
    cufft.cufftSetWorkArea(handle, address(area))
    cufft.cufftExecR2C(handle, address(data), address(data))


def many_in_place():
    plans = dict(map(interleaved_plan, range(32768, 40960, 512)))
    area, data = allocate(max(plans.values())), allocate(64 * MIB)
    before = room()
    for handle in plans:
        run_in_place(handle, data, area)
    print(f"hidden_bytes={before - room()}")


def in_place_with_own_scratch():
    area, data = allocate(40 * MIB), allocate(40 * MIB)
    leave_only(20)
    run_in_place(interleaved_plan(32768)[0], data, area)
    print(f"execs={execs()}")


start()
globals()[sys.argv[1]](*sys.argv[2:])

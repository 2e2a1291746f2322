"""Usage: work_areas.py CASE [ARGUMENT]

Programs that allocate cuFFT's work areas themselves, and keep or share the sizes they are told.
Each transform is of impulses, whose spectrum is all ones. The simulator aborts on a work area that
runs past its allocation.
"""

import ctypes
import os
import pathlib
import sys
import types

MIB = 1 << 20
LENGTH = 1024
C2C, R2C = 0x29, 0x2A
driver, cufft = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcufft.so.11")
address, size_t = ctypes.c_uint64, ctypes.c_size_t


def must(status):
    if status:
        sys.exit(f"status {status}")


def start(device=0):
    context = ctypes.c_void_p()
    must(driver.cuInit(0))
    must(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    must(driver.cuCtxSetCurrent(context))
    Plan(1).destroy()


def allocate(size):
    must(driver.cuMemAlloc_v2(ctypes.byref(block := address()), size_t(size)))
    return block.value


def free(*blocks):
    for block in blocks:
        must(driver.cuMemFree_v2(address(block)))


def room():
    must(driver.cuMemGetInfo_v2(ctypes.byref(left := size_t()), ctypes.byref(size_t())))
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
        must(cufft.cufftCreate(ctypes.byref(self.handle)))
        must(cufft.cufftSetAutoAllocation(self.handle, 0))
        must(cufft.cufftMakePlan1d(self.handle, LENGTH, C2C, batch, ctypes.byref(told)))
        self.size = told.value

    def run(self, data, area):
        """Returns the number of execs that it took."""
        items = (ctypes.c_float * (2 * LENGTH * self.batch))()
        items[:: 2 * LENGTH] = [1] * self.batch
        before, data = execs(), address(data)
        must(driver.cuMemcpyHtoD_v2(data, items, size_t(ctypes.sizeof(items))))
        must(cufft.cufftSetWorkArea(self.handle, address(area)))
        must(cufft.cufftExecC2C(self.handle, data, data, -1))
        must(driver.cuMemcpyDtoH_v2(items, data, size_t(ctypes.sizeof(items))))
        assert all(abs(real - 1) < 1e-5 for real in items[:: 2 * 61])
        return execs() - before

    def run_in_own_area(self, data):
        area = allocate(self.size)
        count = self.run(data, area)
        self.destroy()
        free(area)
        return count

    def destroy(self):
        must(cufft.cufftDestroy(self.handle))


def size_for(batch):
    must(cufft.cufftEstimate1d(LENGTH, C2C, batch, ctypes.byref(told := size_t())))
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
    must(driver.cuMemsetD8_v2(address(arena + size), 0, size_t(len(after))))
    print(*(plan.run(data, arena) for plan in [*plans, Plan(2900), Plan(3000)]))
    must(driver.cuMemcpyDtoH_v2(after, address(arena + size), size_t(len(after))))
    assert not any(after.raw)


def same_plan_twice():
    """Only the second plan meets a shortage, and its size is the one that is kept."""
    data, first = data_for(3000), Plan(3000)
    leave_only(20)
    second = Plan(3000)
    area = allocate(second.size)
    print(first.run(data, area), second.run(data, area))


def twin_in_capture():
    """The first plan cannot be split during a capture, and its area lies inside an arena."""
    first, stream = Plan(3000), ctypes.c_void_p()
    ballast = leave_only(20)
    Plan(3000)
    free(*ballast)
    arena = allocate(64 * MIB)
    must(driver.cuStreamCreate(ctypes.byref(stream), 1))
    must(driver.cuStreamBeginCapture_v2(stream, 2))
    must(cufft.cufftSetWorkArea(first.handle, address(arena)))


def after_huge_estimate():
    """cuFFT allocates this plan's work area, so no size that was told matters to it."""
    data, handle = address(data_for(12_000)), ctypes.c_int()
    size_for(1_000_000)
    must(cufft.cufftPlan1d(ctypes.byref(handle), LENGTH, C2C, 12_000))
    must(cufft.cufftExecC2C(handle, data, data, -1))
    print(execs())


def passing_shortage():
    data, ballast = data_for(3000), leave_only(20)
    short = Plan(3000)
    print("short", short.run_in_own_area(data))
    free(*ballast)
    print("afterwards", Plan(3000).run_in_own_area(data))
    print("in the size that was kept", Plan(3000).run(data, allocate(short.size)))
    start(1)
    print("on another device", Plan(3000).run_in_own_area(data_for(3000)))


def kept_size_with_callback():
    """Such a plan cannot be split to fit an area that is too small for it."""
    ballast = leave_only(20)
    area, handle = allocate(size_for(3000)), ctypes.c_int()
    free(*ballast)
    must(cufft.cufftCreate(ctypes.byref(handle)))
    must(cufft.cufftSetAutoAllocation(handle, 0))
    must(cufft.cufftXtSetJITCallback(handle, b"load", b"code", size_t(4), 0, None))
    must(cufft.cufftMakePlan1d(handle, LENGTH, C2C, 3000, ctypes.byref(size_t())))
    must(cufft.cufftSetWorkArea(handle, address(area)))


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
        must(driver.cuMemAllocAsync(ctypes.byref(block := address()), size_t(size), None))
        must(driver.cuMemFreeAsync(block, None))
    leave_only(8)
    plan = Plan(3000)
    if where == "stream-ordered":
        must(driver.cuMemAllocAsync(ctypes.byref(block), size_t(plan.size), None))
        area = block.value
    print(plan.run(data, area))


def in_pool(mib):
    """Prints the size told for 64 MiB each of input, output and work area, beside such a pool."""
    allocate(int(mib) * MIB)
    print(Plan(8192).size // MIB)


def interleaved_plan(length):
    """An R2C of 256 channels, whose slices would overwrite each other in place."""
    n, half, handle, told = (
        ctypes.c_int(length),
        ctypes.c_int(length // 2 + 1),
        ctypes.c_int(),
        size_t(),
    )
    must(cufft.cufftCreate(ctypes.byref(handle)))
    must(cufft.cufftSetAutoAllocation(handle, 0))
    layout = ctypes.byref(n), 256, 1, ctypes.byref(half), 256, 1
    must(cufft.cufftMakePlanMany(handle, 1, ctypes.byref(n), *layout, R2C, 256, ctypes.byref(told)))
    return handle.value, told.value


def run_in_place(handle, data, area):
    must(cufft.cufftSetWorkArea(handle, address(area)))
    must(cufft.cufftExecR2C(handle, address(data), address(data)))


def many_in_place():
    plans = dict(map(interleaved_plan, range(32768, 40960, 512)))
    area, data = allocate(max(plans.values())), allocate(64 * MIB)
    before = room()
    for handle in plans:
        run_in_place(handle, data, area)
    print("hidden", before - room())


def in_place_with_own_scratch():
    area, data = allocate(40 * MIB), allocate(40 * MIB)
    leave_only(20)
    run_in_place(interleaved_plan(32768)[0], data, area)
    print(execs())


start()
globals()[sys.argv[1]](*sys.argv[2:])

"""Exercise every GPU through the CUDA driver API. Any call may hang or crash, so run this in a child process."""

import os
import signal
from contextlib import suppress
from ctypes import (
    CDLL,
    POINTER,
    addressof,
    byref,
    c_char_p,
    c_int,
    c_size_t,
    c_uint,
    c_uint32,
    c_uint64,
    c_void_p,
    create_string_buffer,
    sizeof,
)

from webhook.probe.collect import kernel
from webhook.probe.collect.container import loaded_file
from webhook.probe.evidence import Device, Failure, Identity, Record

# GKE mounts the driver at the second path, where the loader of most images does not look.
LIBRARIES = ("libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1")
JIT_LIBRARY = "libnvidia-ptxjitcompiler.so.1"
_IDENTIFY_SECONDS = 1.0  # an initialised driver should have the answers at hand
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # CUdevice_attribute, from cuda.h

# cuda.h adds each _v2 by macro; the bare names are an older, 32-bit ABI.
SIGNATURES: dict[str, list[type]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDriverGetVersion": [POINTER(c_int)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDeviceGetUuid": [c_char_p, c_int],  # not _v2, which names a MIG instance rather than its GPU
    "cuDeviceGetPCIBusId": [c_char_p, c_int, c_int],
    "cuDeviceTotalMem_v2": [POINTER(c_size_t), c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuDevicePrimaryCtxRelease_v2": [c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
}


class CallError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Driver:
    """Calls libcuda by name, and records each call before making it, in case it never returns."""

    def __init__(self, library: CDLL, record: Record) -> None:
        self._library = library
        self._record = record

    def __call__(self, call: str, *arguments: object) -> None:
        if result := self._invoke(call, *arguments):
            name = c_char_p()
            self.ask("cuGetErrorName", result, byref(name))
            raise CallError(Failure(call, result, (name.value or b"").decode(errors="replace")))

    def ask(self, call: str, *arguments: object) -> None:
        """Make a call that only fetches a description, and ignore its failure."""
        with suppress(AttributeError):  # the libcuda of a GPU-sharing tool such as HAMi may lack it
            self._invoke(call, *arguments)

    def _invoke(self, call: str, *arguments: object) -> int:
        function = getattr(self._library, call)
        function.argtypes = SIGNATURES[call]
        self._record(pending_call=call)
        result: int = function(*arguments)
        self._record(pending_call="")
        return result


def exercise(record: Record, library_path: str = "", *, identify: bool = False) -> bool:
    """Whether there were GPUs and every call succeeded. With no path, the loader picks the driver."""
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # the JIT's cache wants a writable home
    library = _load(record, (library_path,) if library_path else LIBRARIES)
    if library is None:
        return False
    driver = Driver(library, record)
    version, count = c_int(), c_int()
    try:
        driver("cuInit", 0)
        driver("cuDeviceGetCount", byref(count))
    except CallError as error:
        record(failure=error.failure)
        return False
    driver.ask("cuDriverGetVersion", byref(version))
    record(cuda_version=version.value)
    capabilities = _describe(driver, count.value, record) if identify else [0] * count.value
    devices: tuple[Device, ...] = ()
    for ordinal, capability in enumerate(capabilities):
        devices += (_check_device(driver, ordinal)._replace(capability=capability),)
        record(devices=devices)
    return bool(devices) and not any(device.failure for device in devices)


def _load(record: Record, names: tuple[str, ...]) -> CDLL | None:
    errors: tuple[tuple[str, str], ...] = ()
    for name in names:
        record(pending_call="dlopen")
        try:
            library = CDLL(name)
        except OSError as error:
            errors += ((name, str(error)),)
            record(pending_call="", load_errors=errors)
            continue
        if directory := name.rpartition("/")[0]:
            # The driver opens its JIT library by name alone. Off the search path, that works only if it is loaded.
            with suppress(OSError):
                CDLL(f"{directory}/{JIT_LIBRARY}")
        record(pending_call="", library=name, library_path=loaded_file("libcuda.so"))
        return library
    return None


def _describe(driver: Driver, count: int, record: Record) -> list[int]:
    """Record the GPUs' identities, and return their compute capabilities.

    Ask before the check, which may never return. A hang here ends this process, and `gather` starts another.
    """
    record(identifying=True)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, _IDENTIFY_SECONDS)
    identities = tuple(_identity(driver, ordinal) for ordinal in range(count))
    capabilities = [_capability(driver, ordinal) for ordinal in range(count)]
    signal.setitimer(signal.ITIMER_REAL, 0)
    record(identifying=False, cuda_identities=identities)
    return capabilities


def _capability(driver: Driver, ordinal: int) -> int:
    handle, major, minor = c_int(-1), c_int(-1), c_int(-1)
    driver.ask("cuDeviceGet", byref(handle), ordinal)
    driver.ask("cuDeviceGetAttribute", byref(major), _CAPABILITY_MAJOR, handle)
    driver.ask("cuDeviceGetAttribute", byref(minor), _CAPABILITY_MINOR, handle)
    return 0 if -1 in (major.value, minor.value) else 10 * major.value + minor.value


def _identity(driver: Driver, ordinal: int) -> Identity:
    handle, uuid, address = c_int(-1), create_string_buffer(16), create_string_buffer(32)
    driver.ask("cuDeviceGet", byref(handle), ordinal)
    if handle.value == -1:
        return Identity()
    driver.ask("cuDeviceGetUuid", uuid, handle)
    driver.ask("cuDeviceGetPCIBusId", address, len(address), handle)
    digits = uuid.raw.hex()
    name = "-".join(("GPU", digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))
    return Identity(name if any(uuid.raw) else "", address.value.decode(errors="replace").lower())


def _check_device(driver: Driver, ordinal: int) -> Device:
    handle, context, model, memory = c_int(), c_void_p(), create_string_buffer(256), c_size_t()
    failure, wrong_values = None, 0
    try:
        driver("cuDeviceGet", byref(handle), ordinal)
        driver("cuDeviceGetName", model, len(model), handle)
        driver.ask("cuDeviceTotalMem_v2", byref(memory), handle)
        driver("cuDevicePrimaryCtxRetain", byref(context), handle)
        try:
            driver("cuCtxSetCurrent", context)
            wrong_values = _run_kernel(driver)
        finally:
            # Contexts are charged to the pod's memory limit, so hold one at a time. Its release frees all
            # that it owns, and an error there must not hide what the check found.
            with suppress(CallError):
                driver("cuDevicePrimaryCtxRelease_v2", handle)
    except CallError as error:
        failure = error.failure
    return Device(ordinal, model.value.decode(errors="replace"), failure, wrong_values, memory.value)


def _run_kernel(driver: Driver) -> int:
    """How many values came back wrong."""
    values = (c_uint32 * len(kernel.INPUT))(*kernel.INPUT)
    memory, multiplier = c_uint64(), c_uint32(kernel.MULTIPLIER)
    module, function = c_void_p(), c_void_p()
    parameters = (c_void_p * 2)(addressof(memory), addressof(multiplier))

    driver("cuMemAlloc_v2", byref(memory), sizeof(values))
    driver("cuMemcpyHtoD_v2", memory, values, sizeof(values))
    driver("cuModuleLoadData", byref(module), kernel.PTX)
    driver("cuModuleGetFunction", byref(function), module, kernel.NAME)
    driver("cuLaunchKernel", function, kernel.BLOCKS, 1, 1, kernel.THREADS, 1, 1, 0, None, parameters, None)
    driver("cuCtxSynchronize")
    driver("cuMemcpyDtoH_v2", values, memory, sizeof(values))
    driver("cuMemFree_v2", memory)
    return kernel.count_wrong(list(values))

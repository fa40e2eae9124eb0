"""Choosing, describing, configuring and resetting the one device."""

from synth.errors import UnsupportedError
from synth.frontend.cudart.calls import CInt, Failure, accept, serves
from synth.frontend.cudart.memory import free
from synth.frontend.cudart.properties import device_attribute, device_properties
from synth.frontend.cudart.runtime import Runtime, Status

# By cudaLimit: stack, printf buffer, heap, sync depth, pending launches, L2 fetch, persisting L2.
_DEFAULT_LIMITS = (1024, 1 << 20, 8 << 20, 2, 2048, 64, 0)
_FOUR_BYTE_BANKS = 1

accept("cudaDeviceSynchronize", "cudaThreadSynchronize", "cudaProfilerStart", "cudaProfilerStop")
accept("cudaDeviceSetSharedMemConfig", "cudaSetValidDevices", "cudaCtxResetPersistingL2Cache")


@serves("cudaGetDeviceCount")
def _count(runtime: Runtime, result: int) -> None:
    runtime.host.store(result, "<i", 1)


@serves("cudaGetDevice", "cudaChooseDevice", "cudaDeviceCanAccessPeer")
def _answer_zero(runtime: Runtime, result: int) -> None:
    runtime.host.store(result, "<i", 0)


@serves("cudaSetDevice", "cudaInitDevice")
def _select(_runtime: Runtime, device: CInt) -> None:
    if device != 0:
        raise Failure(Status.cudaErrorInvalidDevice)


@serves("cudaGetDeviceProperties")
def _properties(runtime: Runtime, result: int, device: CInt) -> None:
    _select(runtime, device)
    runtime.host.write(result, device_properties(runtime.device.gpu, runtime.cuda_major))


@serves("cudaDeviceGetAttribute")
def _attribute(runtime: Runtime, result: int, attribute: CInt, device: CInt) -> None:
    _select(runtime, device)
    value = device_attribute(runtime.device.gpu, attribute)
    if value is None:
        raise UnsupportedError(f"cudaDeviceGetAttribute of attribute {attribute} is not supported")
    runtime.host.store(result, "<i", value)


@serves("cudaRuntimeGetVersion", "cudaDriverGetVersion")
def _version(runtime: Runtime, result: int) -> None:
    # The soname tells only the major release. Programs check for a least one, so claim the last.
    runtime.host.store(result, "<i", 1000 * runtime.cuda_major + 90)


@serves("cudaDeviceReset", "cudaThreadExit")
def _reset(runtime: Runtime) -> None:
    for address in list(runtime.allocations):
        free(runtime, address)
    runtime.arrays.clear()
    runtime.settings.clear()
    for unit in runtime.units.values():
        # Loaded again at its next use, so that its variables have their first values.
        if not unit.has_managed_variables:
            unit.loaded = {ptx: module for ptx, module in unit.loaded.items() if not module.symbols}


@serves("cudaSetDeviceFlags")
def _set_flags(runtime: Runtime, flags: CInt) -> None:
    runtime.settings["flags"] = flags


@serves("cudaGetDeviceFlags")
def _flags(runtime: Runtime, result: int) -> None:
    runtime.host.store(result, "<I", runtime.settings.get("flags", 0))


@serves("cudaDeviceSetCacheConfig", "cudaThreadSetCacheConfig")
def _set_cache_preference(runtime: Runtime, preference: CInt) -> None:
    runtime.settings["cache"] = preference


@serves("cudaDeviceGetCacheConfig", "cudaThreadGetCacheConfig")
def _cache_preference(runtime: Runtime, result: int) -> None:
    runtime.host.store(result, "<I", runtime.settings.get("cache", 0))


@serves("cudaDeviceGetSharedMemConfig")
def _bank_size(runtime: Runtime, result: int) -> None:
    runtime.host.store(result, "<i", _FOUR_BYTE_BANKS)


@serves("cudaDeviceSetLimit", "cudaThreadSetLimit")
def _set_limit(runtime: Runtime, limit: CInt, value: int) -> None:
    _check_limit(limit)
    runtime.settings[f"limit {limit}"] = value


@serves("cudaDeviceGetLimit", "cudaThreadGetLimit")
def _limit(runtime: Runtime, result: int, limit: CInt) -> None:
    _check_limit(limit)
    runtime.host.store(result, "<Q", runtime.settings.get(f"limit {limit}", _DEFAULT_LIMITS[limit]))


def _check_limit(limit: int) -> None:
    if limit >= len(_DEFAULT_LIMITS):
        raise Failure(Status.cudaErrorUnsupportedLimit)


# A texture reference's constructor calls this before main, whether or not the texture is used.
@serves("cudaCreateChannelDesc")
def _channel(runtime: Runtime, result: int, x: CInt, y: CInt, z: CInt, w: CInt, kind: CInt) -> int:
    runtime.host.store(result, "<5I", x, y, z, w, kind)
    return result

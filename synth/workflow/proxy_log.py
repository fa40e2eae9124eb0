"""Joins a simulator's log of a proxy with the weights that the proxy printed."""

import re
from dataclasses import dataclass
from pathlib import Path

from synth.errors import FormatError, LogError
from synth.external.log import Log, read_log
from synth.external.log_lines import log_lines
from synth.proxy.emit import ProxyOutput, parse_output
from synth.workflow.original import Original
from synth.workflow.results import Totals
from synth.workflow.tally import Latency

_WEIGHTS = "weights.txt"
_SIZE_MARGIN = 1.5
_OPENING = re.compile(r"proxy (\S+) stands for \d+ thread instructions")
_TRACE_OPTION = re.compile(r"^-trace ++(.*?)# ", re.MULTILINE)


class ForeignLogError(LogError):
    """The log is of another proxy, or of none."""


@dataclass(frozen=True)
class ProxyLog:
    log: Log
    output: ProxyOutput
    length: float
    original: Original

    def estimate(self) -> Totals:
        latency = Latency(*self.log.launch_latency)
        return self.original.extrapolate(self.output.launches, self.log.launches, latency)


def read_proxy_log(path: Path, proxies: dict[Path, Original]) -> ProxyLog:
    """`proxies` are by folder. The log must be of one of them, and hold each of its launches."""
    text = "".join(line for line in log_lines(path) if "proxy " in line or line[:7] == "-trace ")
    if traced := _TRACE_OPTION.search(text):
        return _trace_driven(path, Path(traced[1].rstrip()), proxies)
    if not (opening := _OPENING.search(text)):
        try:
            read_log(path)
        except LogError as error:
            raise ForeignLogError(str(error)) from None
        raise ForeignLogError(f"{path} is not of a proxy: it has no line `proxy ID stands for`")
    original = _proxy_with(opening[1], path, proxies)
    return _joined(read_log(path), text, original)


def _trace_driven(path: Path, commands: Path, proxies: dict[Path, Original]) -> ProxyLog:
    """Its weights are beside the trace that it names, or else in the proxy's own trace."""
    if (beside := (path.parent / commands).parent / _WEIGHTS).is_file():
        text = "".join(log_lines(beside))
        opening = _OPENING.search(text)
        original = _proxy_with(opening[1] if opening else "(unknown)", path, proxies)
        return _joined(read_log(path), text, original)
    log, fits = read_log(path), []
    problem = f"{path} is of a trace, and there is no traces/{_WEIGHTS}; `synth trace` writes it"
    for folder, original in proxies.items():
        if (own := folder / "traces" / _WEIGHTS).is_file():
            try:
                fits.append(_of_its_size(_joined(log, "".join(log_lines(own)), original)))
            except LogError as error:
                problem = str(error)
    if len(fits) > 1:
        raise LogError(f"{path} fits the traces of {len(fits)} proxies; name the folder of one")
    if not fits:
        raise ForeignLogError(problem)
    return fits[0]


def _of_its_size(run: ProxyLog) -> ProxyLog:
    """A trace of the original itself has the kernels and the grids of a proxy that cuts trips."""
    pairs = zip(run.output.launches, run.log.launches, strict=True)
    weighted = sum(line.weight * line.scale * launch.thread_instructions for line, launch in pairs)
    if not 1 / _SIZE_MARGIN < weighted / run.output.thread_instructions < _SIZE_MARGIN:
        raise LogError(
            f"{run.log.path} is not of proxy {run.output.id}: with its weights, the log has "
            f"{weighted:,.0f} thread instructions, not {run.output.thread_instructions:,}"
        )
    return run


def _proxy_with(id: str, path: Path, proxies: dict[Path, Original]) -> Original:
    for original in proxies.values():
        if original.manifest.id == id:
            return original
    held = ", ".join(f"{each.manifest.id} in {folder}" for folder, each in proxies.items())
    raise ForeignLogError(f"{path} is of another proxy: {id}, not {held}")


def _joined(log: Log, printed: str, original: Original) -> ProxyLog:
    try:
        output = parse_output(printed)
    except FormatError as error:
        raise LogError(f"{log.path} is damaged: {error}") from None
    if output.id != original.manifest.id:
        raise LogError(f"the trace is of an earlier proxy, {output.id}; run `synth trace` again")
    for number, (line, launch) in enumerate(zip(output.launches, log.launches, strict=False), 1):
        if (launch.kernel, launch.blocks) != (line.kernel, line.blocks):
            raise LogError(
                f"{log.path} is not of proxy {output.id}: its launch {number} is {launch.blocks} "
                f"blocks of {launch.kernel}, and the proxy's is {line.blocks} of {line.kernel}"
            )
    if len(log.launches) != len(output.launches):
        raise LogError(
            f"{log.path} is cut short, or is not of proxy {output.id}: it times "
            f"{len(log.launches)} launches, and the proxy has {len(output.launches)}"
        )
    if not log.trace_driven and not _ends_with_pass(log.path):
        raise LogError(f"{log.path} is cut short: the proxy ended before it printed PASSED")
    length = re.search(rf"proxy {re.escape(output.id)} length (\d{{1,9}}(?:\.\d+)?)\r?\n", printed)
    return ProxyLog(log, output, float(length[1]) if length else 1, original)


def _ends_with_pass(path: Path) -> bool:
    return any("PASSED" in line for line in log_lines(path))

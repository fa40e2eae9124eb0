"""Every error that bad input can cause. The command line prints these without a traceback."""


class SynthError(Exception):
    """The input was refused or failed. The message names the cause."""


class ToolError(SynthError):
    """A program that we need, such as g++, is missing or broken."""


class CompileError(SynthError):
    """A compiler rejected the source."""


class CaptureError(SynthError):
    """The host program could not be captured, crashed, or launched nothing."""


class PtxError(SynthError):
    """The PTX is malformed."""


class UnsupportedError(SynthError):
    """The program uses an instruction or a call that we do not run."""


class AddressError(SynthError):
    """The host named device memory that it does not own."""


class LaunchError(SynthError):
    """A launch has a shape or resources that the machine cannot take."""


class KernelFault(SynthError):
    """A kernel trapped, or accessed memory out of bounds or out of alignment."""

    def __init__(self, message: str, pc: int) -> None:
        super().__init__(message)
        self.pc = pc


class DeadlockError(SynthError):
    """No resident block can make progress."""


class MachineError(SynthError):
    """A machine description is unknown or invalid."""


class FormatError(SynthError):
    """A profile or a manifest is damaged, or from a later release."""


class OutputError(SynthError):
    """The output cannot be written where it was asked for."""


class UsageError(SynthError):
    """An option has a value that makes no sense."""


class LogError(SynthError):
    """A simulator's log is incomplete, or is not of the run that it should be of."""


class SimulatorError(SynthError):
    """The user's GPGPU-Sim cannot run the program, or failed while it did."""

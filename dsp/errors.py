"""The one exception that samevoice raises for causes that its user can mend."""


class SamevoiceError(Exception):
    """`code` is a stable word for programs; the message names the cause for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def missing_extra(what: str, extra: str) -> SamevoiceError:
    return SamevoiceError("missing_extra", f"{what} needs an extra: in samevoice's folder, pip install '.[{extra}]'")

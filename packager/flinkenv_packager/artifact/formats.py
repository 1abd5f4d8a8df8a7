"""The formats of an artifact, and what each implies."""

from enum import StrEnum

MAX_BLOB_BYTES = 2**31 - 1  # What Flink's blob server hands to a TaskManager.
MAX_AWS_BYTES = 512 << 20


class Format(StrEnum):
    ZIP = "zip"
    TAR_GZ = "tar.gz"
    VENV = "venv"
    WHEELHOUSE = "wheelhouse"
    AWS = "aws"
    IMAGE = "image"

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Empty for a format that is not one file."""
        if self is Format.TAR_GZ:
            return (".tar.gz", ".tgz")
        return (".zip",) if self.is_zip else ()

    @property
    def is_zip(self) -> bool:
        return self in (Format.ZIP, Format.AWS)

    @property
    def is_folder(self) -> bool:
        return self in (Format.VENV, Format.WHEELHOUSE)

    @property
    def is_archive(self) -> bool:
        """Whether it is for `-pyarch`, so that Flink unpacks it on each node."""
        return self in (Format.ZIP, Format.TAR_GZ)

    @property
    def is_installed(self) -> bool:
        """Whether it lies on the nodes before any job starts, and never passes through Flink."""
        return self in (Format.VENV, Format.IMAGE)

    @property
    def has_interpreter(self) -> bool:
        """The other formats hold only what the cluster's own PyFlink lacks."""
        return self.is_archive or self.is_installed

    @property
    def has_flink_jars(self) -> bool:
        return self is Format.VENV

    @property
    def holds_the_job(self) -> bool:
        return self is Format.AWS


ARCHIVES = (Format.ZIP, Format.TAR_GZ)

"""`sweep.json`, which records the settings that a sweep was last started with."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lte.runs import files


class ArmRecord(NamedTuple):
    """The settings of one arm's runs, by dotted key."""

    shared: dict[str, Any]  # What they all have in common.
    axes: dict[str, Any]
    derived: Sequence[str]  # The keys that follow an axis.


class DataFile(NamedTuple):
    """The file that the sweep's config trains on. It may move, so it is known by its checksum."""

    name: str  # What `task.data` first was. The runs' folders are named after this.
    path: str  # Where it was last found.
    checksum: int | None


@dataclasses.dataclass(frozen=True)
class SweepFile:
    """The content of `sweep.json`.

    Attributes:
      arms: By name, in order. The empty name has the config's own settings, which are also
        those of any runs that belong to no arm.
      data: The config's `task.data`, if it has one.
    """

    arms: dict[str, ArmRecord] = dataclasses.field(default_factory=dict)
    data: DataFile | None = None

    @classmethod
    def read(cls, root: Path) -> "SweepFile":
        """Reads the file in a sweep's folder."""
        stored = files.read_json(path := root / "sweep.json")
        try:
            arms = {
                name: ArmRecord(arm["shared"], arm["axes"], arm.get("derived", ()))
                for name, arm in ({"": stored} | stored.get("arms", {})).items()
            }
            return cls(arms, DataFile(**stored["data"]) if stored.get("data") else None)
        except (KeyError, TypeError) as error:
            raise files.DamagedError(f"{path} is damaged: {error!r}") from error

    @classmethod
    def find(cls, root: Path) -> "SweepFile":
        """Like `read`, but is empty if the folder holds no sweep."""
        return cls.read(root) if (root / "sweep.json").exists() else cls()

    def write(self, root: Path) -> None:
        """Writes the file in a sweep's folder."""
        content = self.arms[""]._asdict()
        if self.data:
            content["data"] = self.data._asdict()
        if named := {name: arm._asdict() for name, arm in self.arms.items() if name}:
            content["arms"] = named
        files.write_json(root / "sweep.json", content)
